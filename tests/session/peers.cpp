// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "session/peers.hpp"

#include <cstring>
#include <fstream>
#include <ftw.h>
#include <grp.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>

namespace hdc::test {
namespace {

void assign(const char *name, const char *value)
{
    if (value)
        setenv(name, value, 1);
    else
        unsetenv(name);
}

} // namespace

size_t must(ssize_t result, const char *file, int line)
{
    if (result < 0)
        throw std::runtime_error(std::string(file) + ":" + std::to_string(line) + ": failed with " +
                                 std::to_string(result) + ": " + hdc_last_error() +
                                 " (errno: " + std::strerror(errno) + ")");
    return static_cast<size_t>(result);
}

testing::AssertionResult error_mentions(const std::string &words)
{
    const std::string message = hdc_last_error();
    return testing::AssertionResult(message.contains(words)) << "the error is: " << message;
}

OwnedListener listen_on(const std::string &name, const hdc_options &options)
{
    OwnedListener listener;
    must(hdc_listen(name.c_str(), &options, listener.out()));
    return listener;
}

OwnedSession accept_from(hdc_listener *listener)
{
    OwnedSession session;
    must(hdc_accept(listener, kPatience, session.out()));
    return session;
}

OwnedSession connect_to(const std::string &name, const hdc_options &options)
{
    OwnedSession session;
    must(hdc_connect(name.c_str(), &options, kPatience, session.out()));
    return session;
}

OwnedConnector start_connect(const std::string &name, const hdc_options &options)
{
    OwnedConnector connector;
    must(hdc_connector_open(name.c_str(), &options, connector.out()));
    return connector;
}

hdc_session_info info_of(hdc_session *session)
{
    hdc_session_info info;
    must(hdc_session_get_info(session, &info));
    return info;
}

Pair::Pair(const hdc_options &of_client, const hdc_options &of_server)
{
    const std::string name = unique_name();
    *this = Pair(listen_on(name, of_server), name, of_client);
}

Pair::Pair(hdc_listener *listener, const std::string &name, const hdc_options &of_client)
{
    const OwnedConnector connector = start_connect(name, of_client);
    server = accept_from(listener);
    must(hdc_connector_finish(connector, kPatience, client.out()));
}

Remote::Remote(const std::function<void(hdc_session *)> &body, const hdc_options &options)
    : listener_(listen_on(name_, options)), child([&] { body(connect_to(name_, options)); }),
      session(accept_from(listener_))
{
    listener_.reset();
}

void stay(hdc_session *)
{
    if (testing::Test::HasFailure())
        _exit(1);
    for (;;)
        pause();
}

int send_pattern(hdc_session *session, size_t size, uint64_t key, int64_t timeout_ns)
{
    return hdc_send(session, pattern(size, key).data(), size, timeout_ns);
}

testing::AssertionResult receives(hdc_session *session, size_t size, uint64_t key)
{
    std::vector<std::byte> buffer(size);
    const ssize_t got = hdc_recv(session, buffer.data(), size, kPatience);
    if (got != static_cast<ssize_t>(size))
        return testing::AssertionFailure()
               << "message " << key << " gave " << got << ": " << hdc_last_error();
    return testing::AssertionResult(has_pattern(buffer, key)) << "message " << key << " is wrong";
}

testing::AssertionResult works(const Pair &pair)
{
    must(send_pattern(pair.client, 100, 1));
    must(send_pattern(pair.server, 200, 2));
    const testing::AssertionResult forth = receives(pair.server, 100, 1);
    return forth ? receives(pair.client, 200, 2) : forth;
}

ssize_t try_receive(hdc_session *session, int64_t timeout_ns)
{
    std::byte buffer[kLarge];
    return hdc_recv(session, buffer, sizeof buffer, timeout_ns);
}

size_t fill(hdc_session *session, size_t size)
{
    for (size_t sent = 0;; sent++) {
        const int code = send_pattern(session, size, sent, 0);
        if (code == -EAGAIN)
            return sent;
        must(code);
    }
}

std::span<std::byte> bytes_of(const hdc_loan &loan)
{
    return {static_cast<std::byte *>(loan.data), loan.size};
}

std::span<const std::byte> bytes_of(const hdc_view &view)
{
    return {static_cast<const std::byte *>(view.data), view.size};
}

Blocked::Blocked(std::function<ssize_t()> call)
    : thread_([this, call = std::move(call)] {
          task_ = gettid();
          result_ = call();
          returned_ = true;
      })
{
    EXPECT_TRUE(eventually([&] { return returned_ || (task_ && asleep(task_)); }));
    EXPECT_FALSE(returned_) << "the call did not block";
}

Blocked::~Blocked()
{
    result();
}

ssize_t Blocked::result()
{
    if (thread_.joinable())
        thread_.join();
    return result_;
}

Variable::Variable(const char *name, const char *value) : name_(name)
{
    if (const char *before = std::getenv(name))
        before_ = before;
    assign(name, value);
}

Variable::~Variable()
{
    assign(name_, before_ ? before_->c_str() : nullptr);
}

Scratch::Scratch()
{
    must(mkdtemp(path_.data()) ? chmod(path_.c_str(), 0777) : -1);
}

Scratch::~Scratch()
{
    const auto erase = [](const char *path, const struct stat *, int, FTW *) {
        return remove(path);
    };
    nftw(path_.c_str(), erase, 1, FTW_DEPTH | FTW_PHYS);
}

std::vector<SharedMapping> shared_mappings()
{
    std::vector<SharedMapping> found;
    std::ifstream maps("/proc/self/maps");
    for (std::string line; std::getline(maps, line);) {
        char *rest;
        const uintptr_t start = std::strtoul(line.c_str(), &rest, 16);
        const uintptr_t end = std::strtoul(rest + 1, &rest, 16);
        if (rest[4] == 's')
            found.push_back({reinterpret_cast<std::byte *>(start), end - start, rest[2] == 'w'});
    }
    return found;
}

size_t resident_shared_bytes()
{
    size_t total = 0;
    bool shared = false;
    std::ifstream maps("/proc/self/smaps");
    for (std::string line; std::getline(maps, line);) {
        if (const size_t space = line.find(' '); line[space - 1] != ':')
            shared = line[space + 4] == 's';
        else if (shared && line.starts_with("Rss:"))
            total += std::stoul(line.substr(space)) * kKilo;
    }
    return total;
}

void set_limit(int resource, size_t value)
{
    const auto which = static_cast<decltype(RLIMIT_AS)>(resource);
    rlimit limit;
    must(getrlimit(which, &limit));
    limit.rlim_cur = std::min<rlim_t>(value, limit.rlim_max);
    must(setrlimit(which, &limit));
}

std::string make_cgroup(size_t memory_max)
{
    std::string cgroup = "/sys/fs/cgroup/" + unique_name();
    must(mkdir(cgroup.c_str(), 0755));
    std::ofstream(cgroup + "/memory.max") << memory_max;
    return cgroup;
}

void become_user(uid_t user)
{
    must(setgroups(0, nullptr));
    must(setresgid(user, user, user));
    must(setresuid(user, user, user));
    // A change of user resets both.
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    prctl(PR_SET_DUMPABLE, 1);
}

bool may_unshare(int flags)
{
    const pid_t probe = fork();
    if (probe == 0)
        _exit(unshare(flags) != 0);
    int status = -1;
    waitpid(probe, &status, 0);
    return status == 0;
}

} // namespace hdc::test
