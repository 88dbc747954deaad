// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "support/harness.hpp"

#include <csignal>
#include <cstring>
#include <dirent.h>
#include <fcntl.h>
#include <fstream>
#include <poll.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>
#include <utility>

namespace hdc::test {
namespace {

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
constexpr size_t kSanitizerDivisor = 5;
#else
constexpr size_t kSanitizerDivisor = 1;
#endif
constexpr size_t kEmulationDivisor = 20;

uint64_t number_from(const char *variable, uint64_t otherwise)
{
    const char *text = std::getenv(variable);
    return text ? std::strtoull(text, nullptr, 0) : otherwise;
}

uint64_t pattern_word(uint64_t key, size_t offset)
{
    return (key * 0x9e3779b97f4a7c15 + offset + 1) * 0xd6e8feb86659fd93 >> 3;
}

int reap(pid_t child)
{
    int status = -1;
    while (waitpid(child, &status, 0) < 0 && errno == EINTR) {
    }
    return status;
}

} // namespace

std::string unique_name()
{
    static int count;
    return "test-" + std::to_string(getpid()) + "-" + std::to_string(count++);
}

bool in_vm()
{
    return number_from("HDC_VM", 0) != 0;
}

bool on_module()
{
    const char *forced = std::getenv("HDC_BACKEND");
    return forced ? std::strcmp(forced, "kmod") == 0 : access("/dev/hdc", R_OK | W_OK) == 0;
}

bool sanitized()
{
    return kSanitizerDivisor > 1;
}

size_t scaled(size_t native)
{
    const size_t divisor = in_vm() ? kEmulationDivisor : kSanitizerDivisor;
    return std::max<size_t>(native * number_from("HDC_TEST_SCALE", 1) / divisor, 1);
}

uint64_t seed()
{
    return number_from("HDC_TEST_SEED", 1);
}

std::vector<std::byte> pattern(size_t size, uint64_t key)
{
    std::vector<std::byte> bytes(size);
    fill_pattern(bytes, key);
    return bytes;
}

void fill_pattern(std::span<std::byte> bytes, uint64_t key)
{
    size_t at = 0;
    for (; at + sizeof key <= bytes.size(); at += sizeof key) {
        const uint64_t word = pattern_word(key, at);
        std::memcpy(&bytes[at], &word, sizeof word);
    }
    for (; at < bytes.size(); at++)
        bytes[at] = static_cast<std::byte>(pattern_word(key, at) >> 32);
}

bool has_pattern(std::span<const std::byte> bytes, uint64_t key)
{
    size_t at = 0;
    for (; at + sizeof key <= bytes.size(); at += sizeof key)
        if (const uint64_t word = pattern_word(key, at);
            std::memcmp(&bytes[at], &word, sizeof word) != 0)
            return false;
    for (; at < bytes.size(); at++)
        if (bytes[at] != static_cast<std::byte>(pattern_word(key, at) >> 32))
            return false;
    return true;
}

bool readable(int fd, int64_t timeout_ns)
{
    pollfd watched{.fd = fd, .events = POLLIN, .revents = 0};
    return poll(&watched, 1, static_cast<int>(timeout_ns / kMs)) == 1;
}

bool eventually(const std::function<bool()> &condition)
{
    const auto limit = std::chrono::steady_clock::now() + std::chrono::nanoseconds(kPatience);
    while (!condition()) {
        if (std::chrono::steady_clock::now() > limit)
            return false;
        usleep(500);
    }
    return true;
}

std::vector<int> two_cores()
{
    cpu_set_t allowed{};
    EXPECT_EQ(sched_getaffinity(0, sizeof allowed, &allowed), 0);
    std::vector<int> cores;
    for (int core = 0; core < CPU_SETSIZE && cores.size() < 2; core++)
        if (CPU_ISSET(core, &allowed))
            cores.push_back(core);
    return cores.size() == 2 ? cores : std::vector<int>();
}

void run_on(int core)
{
    cpu_set_t only{};
    CPU_SET(core, &only);
    ASSERT_EQ(sched_setaffinity(0, sizeof only, &only), 0);
}

bool asleep(pid_t task)
{
    std::string line;
    std::getline(std::ifstream("/proc/" + std::to_string(task) + "/stat"), line);
    return line.find(") S ") != std::string::npos;
}

Child::Child(const std::function<void()> &body)
{
    std::fflush(nullptr);
    pid_ = fork();
    if (pid_ < 0)
        throw std::system_error(errno, std::generic_category(), "fork");
    if (pid_ > 0)
        return;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    try {
        body();
    } catch (const std::exception &error) {
        ADD_FAILURE() << error.what();
    }
    std::fflush(nullptr);
    _exit(testing::Test::HasFailure() ? 1 : 0);
}

Child::Child(Child &&other) noexcept : pid_(std::exchange(other.pid_, 0)) {}

Child::~Child()
{
    kill();
}

void Child::join()
{
    EXPECT_EQ(reap(std::exchange(pid_, 0)), 0) << "the child process failed";
}

void Child::kill()
{
    if (pid_ == 0)
        return;
    ::kill(pid_, SIGKILL);
    const int status = reap(std::exchange(pid_, 0));
    EXPECT_TRUE(status == 0 || status == SIGKILL) << "the child had failed, with " << status;
}

bool has_changed(const Child &child, int how)
{
    siginfo_t info{};
    return waitid(P_PID, child.pid(), &info, how | WNOWAIT) == 0 && info.si_pid != 0;
}

Baton::Baton()
{
    EXPECT_EQ(pipe2(ends_, O_CLOEXEC), 0);
}

Baton::~Baton()
{
    close(ends_[0]);
    close(ends_[1]);
}

void Baton::pass(uint64_t value) const
{
    EXPECT_EQ(write(ends_[1], &value, sizeof value), ssize_t{sizeof value});
}

uint64_t Baton::take() const
{
    uint64_t value = 0;
    EXPECT_TRUE(readable(ends_[0], kPatience) && read(ends_[0], &value, sizeof value) > 0)
        << "nobody passed the baton";
    return value;
}

Resources Resources::count()
{
    Resources found{};
    DIR *directory = opendir("/proc/self/fd");
    while (readdir(directory))
        found.descriptors++;
    closedir(directory);
    std::ifstream maps("/proc/self/maps");
    for (std::string line; std::getline(maps, line);)
        found.shared_mappings += line[line.find(' ') + 4] == 's';
    return found;
}

LeakChecked::~LeakChecked()
{
    const Resources after = Resources::count();
    EXPECT_EQ(after.descriptors, before_.descriptors) << "descriptors leaked";
    EXPECT_EQ(after.shared_mappings, before_.shared_mappings) << "mappings leaked";
}

} // namespace hdc::test
