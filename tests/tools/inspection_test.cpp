// SPDX-License-Identifier: GPL-2.0 OR MIT
// ls, top, stat and doctor.
#include "tools/program.hpp"
#include "uapi/hdc.h"

#include <csignal>
#include <cstring>
#include <fcntl.h>
#include <fstream>
#include <hdc/jetty.hpp>
#include <hdc/mailbox.hpp>
#include <hdc/queue.h>
#include <pty.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <thread>

namespace hdc::test {
namespace {

using std::to_string;

std::vector<Row> listed(const std::string &name, const char *table)
{
    return rows(output({"ls", "--json", "--", name}), table);
}

TEST(Ls, FindsListenersOnNamesAndPathsWithoutConnecting)
{
    for (const std::string &name : {unique_name(), "/tmp/" + unique_name() + " x"}) {
        Listener listener = Listener::listen(name).value();
        const Row row = only(listed(name, "listeners"));
        EXPECT_EQ(row.number("pid"), getpid());
        EXPECT_EQ(row.number("uid"), geteuid());
        EXPECT_EQ(row.at("waiting"), "0");
        EXPECT_FALSE(readable(listener.fd()));

        const Connector parked = Connector::open(name).value();
        EXPECT_EQ(listener.waiting(), 1);
        const Connector queued = Connector::open(name).value();
        EXPECT_EQ(only(listed(name, "listeners")).at("waiting"), "2");
    }
}

TEST(Ls, LeavesOutOtherProgramsSockets)
{
    const std::string path = "/tmp/" + unique_name();
    sockaddr_un address{AF_UNIX, {}};
    path.copy(address.sun_path, path.size());
    const int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    ASSERT_EQ(bind(fd, reinterpret_cast<sockaddr *>(&address), sizeof address) + listen(fd, 1), 0);
    EXPECT_TRUE(listed(path, "listeners").empty());
    EXPECT_FALSE(readable(fd));
    close(fd);
    unlink(path.c_str());
}

TEST(Ls, NamesWhoIsBehindAndHoldsBlocksAndThenIsStoppedAndDead)
{
    const std::string name = unique_name();
    Listener listener = Listener::listen(name).value();
    allow_inspection();
    const Baton holding;
    Child laggard([&] {
        prctl(PR_SET_NAME, "laggard");
        allow_inspection();
        Session session = Session::connect(name).value();
        const View views[] = {session.recv_view().value(), session.recv_view().value()};
        const Loan loan = session.take_loan(100).value();
        holding.pass();
        pause();
    });
    Session session = listener.accept().value();
    for (int count = 0; count < 7; count++)
        ASSERT_TRUE(session.send(pattern(20000, 1)));
    holding.take();

    const auto client = [&] { return only(listed(name, "sessions"), {{"end", "client"}}); };
    const Row expected = {{{"name", name},
                           {"id", to_string(session.info().id)},
                           {"backend", on_module() ? "kmod" : "memfd"},
                           {"end", "client"},
                           {"pid", to_string(laggard.pid())},
                           {"command", "laggard"},
                           {"state", "open"},
                           {"sent", "0"},
                           {"unread", "5"},
                           {"behind_bytes", "100000"},
                           {"loans", "1"},
                           {"views", "2"}}};
    EXPECT_EQ(client(), expected);
    const auto ranked = rows(output({"top", "-jc1", "-i1ms", name}), "sessions");
    EXPECT_EQ(ranked.at(0).at("command"), "laggard");
    EXPECT_EQ(ranked.at(0).at("views"), "2");

    kill(laggard.pid(), SIGSTOP);
    EXPECT_TRUE(eventually([&] { return client().at("state") == "stopped"; }));
    laggard.kill();
    EXPECT_EQ(client().at("state"), "dead");
    EXPECT_EQ(client().at("unread"), "5");
}

TEST(Ls, NamesAMailboxAndAJettyThatHaveFallenBehind)
{
    const std::string box = unique_name(), line = unique_name();
    Listener listener = Listener::listen(line).value();
    allow_inspection();
    const Baton ready;
    const Child laggard([&] {
        allow_inspection();
        const Jetty jetty = Jetty::open(Session::connect(line).value()).value();
        Mailbox mailbox = Mailbox::open(box, 1000, 0).value();
        ready.pass();
        mailbox.recv().value();
        const Mail never_freed = mailbox.recv().value();
        pause();
    });
    Session session = listener.accept().value();
    ready.take();
    Mailer mailer = Mailer::connect(box).value();
    size_t posted = 0, sent = 0;
    for (; Result<Slot> slot = mailer.alloc(no_wait); posted++)
        ASSERT_TRUE(mailer.post(*std::move(slot), 0));
    while (session.send(pattern(1000, 1), no_wait))
        sent++;

    const std::string pid = to_string(laggard.pid());
    EXPECT_EQ(only(listed(box, "sessions"), {{"pid", pid}}).at("unread"), to_string(posted));
    EXPECT_EQ(only(listed(line, "sessions"), {{"pid", pid}}).at("unread"), to_string(sent));
}

TEST(Ls, TellsACloseFromADeath)
{
    Pair pair = Pair::open(unique_name());
    const std::string name = pair.server.info().name;
    hdc_session_close(pair.client.release());
    EXPECT_EQ(only(listed(name, "sessions"), {{"state", "closed"}}).at("end"), "client");
}

TEST(Ls, OddNamesStayText)
{
    const std::string stem = unique_name();
    const std::string name = stem + "\033[2J\n\"'\\ \xff\xc2\x9b\u202e\u00e9\u4e2d";
    const Pair pair = Pair::open(name);
    for (const Words &command : {Words{"ls"}, Words{"stat"}, Words{"top", "-c1", "-i1ms"}}) {
        Words arguments = command;
        arguments.push_back(name);
        const std::string text = output(arguments);
        EXPECT_TRUE(text.contains(stem + R"(\x1b[2J\x0a"'\\ \xff\xc2\x9b\xe2\x80\xae)"
                                         "\u00e9\u4e2d"))
            << text;
        EXPECT_FALSE(text.contains('\033'));
    }
    const std::string in_json = stem + "\033[2J\n\"'\\\\ \\xff\xc2\x9b\u202e\u00e9\u4e2d";
    EXPECT_EQ(only(listed(name, "listeners")).at("name"), in_json);
    EXPECT_EQ(listed(name, "sessions").at(0).at("name"), in_json);
}

TEST(Ls, SurvivesAControlPageFullOfGarbage)
{
    const Baton scribbled;
    const Child vandal([&] {
        const Pair pair = Pair::open(unique_name());
        std::ifstream maps("/proc/self/maps");
        for (std::string line; std::getline(maps, line);) {
            if (!line.contains("rw-s") || !line.contains("hdc"))
                continue;
            auto *page = reinterpret_cast<char *>(std::stoul(line, nullptr, 16));
            const size_t magic = std::string_view(page, 4096).find("hdcctrl2");
            std::memset(page, 0xff, magic);
        }
        scribbled.pass();
        pause();
    });
    scribbled.take();
    const std::string pid = to_string(vandal.pid());
    for (const char *command : {"ls", "stat"}) {
        EXPECT_TRUE(output({command, "-p", pid}).contains("\\xff\\xff"));
        EXPECT_GE(rows(output({command, "-jp", pid}), "sessions").size(), 2);
    }
}

TEST(Ls, TheModuleAddsSessionsOfProcessesThatCannotBeRead)
{
    const Baton opened;
    const Child hidden([&] {
        prctl(PR_SET_DUMPABLE, 0);
        const Pair pair = Pair::open(unique_name());
        opened.pass(pair.client.info().id);
        pause();
    });
    const std::string id = to_string(opened.take());
    const auto sessions =
        rows(output({"ls", "-jp", to_string(hidden.pid())}, drop_capabilities), "sessions");
    ASSERT_EQ(sessions.size(), on_module() ? 2 : 0);
    for (const Row &row : sessions) {
        EXPECT_EQ(row.at("id"), id);
        EXPECT_EQ(row.at("name"), "null");
        EXPECT_EQ(row.at("unread"), "null");
    }
}

// A member that holds two buffers, and feeds a queue of depth 4 through a route and never reads it.
void hoard(const std::string &name)
{
    hdc_group *group = nullptr;
    ASSERT_EQ(hdc_group_join(name.c_str(), nullptr, kPatience, &group), 0);
    hdc_queue_options lossy{};
    lossy.depth = 4;
    lossy.flags = HDC_QUEUE_OVERWRITE;
    hdc_route route{};
    ASSERT_EQ(hdc_queue_create(group, "raw", nullptr, &route.source), 0);
    ASSERT_EQ(hdc_queue_create(group, "late\033", &lossy, &route.destination), 0);
    ASSERT_EQ(hdc_routes_bind(group, &route, 1), 0);
    for (int count = 0; count < 10; count++)
        ASSERT_EQ(hdc_enqueue_copy(group, route.source, "x", 1, nullptr, 0, kPatience), 0);
    hdc_buffer buffer;
    for (const size_t size : {1000, 24})
        ASSERT_EQ(hdc_buffer_alloc(group, size, &buffer), 0);
}

TEST(Ls, ShowsAGroupsHoldersBacklogsDropsAndRoutesAndNotItself)
{
    const std::string stem = unique_name();
    for (const std::string &name : {stem, "/tmp/" + stem, "./" + stem}) {
        const Baton ready;
        const Child hoarder([&] {
            ASSERT_EQ(chdir("/tmp"), 0);
            hoard(name);
            ready.pass();
            pause();
        });
        ready.take();
        const std::string json = output({"ls", "--json", name});
        EXPECT_TRUE(rows(json, "listeners").empty());
        EXPECT_EQ(only(rows(json, "groups"), {{"members", "1"}, {"queues", "2"}}).at("name"), name);
        const Row member =
            only(rows(json, "members"),
                 {{"command", "tools_test"}, {"buffers", "2"}, {"held_bytes", "1024"}});
        EXPECT_EQ(member.number("pid"), hoarder.pid());
        const Row late =
            only(rows(json, "queues"), {{"name", "late\033"}, {"backlog", "4"}, {"dropped", "6"}});
        EXPECT_EQ(only(rows(json, "routes")).at("destination"), late.at("id"));

        const std::string pid = to_string(hoarder.pid());
        EXPECT_EQ(only(rows(output({"stat", "-jp", pid, "raw"}), "queues")).at("enqueued"), "10");
        const std::string page = output({"top", "-c1", "-i1ms", "-p", pid});
        EXPECT_LT(page.find("late\\x1b"), page.find(" raw ")) << page;
        EXPECT_TRUE(page.contains(pid + "  tools_test")) << page;
    }
    unlink(("/tmp/" + stem).c_str());
}

TEST(Stat, ShowsTheCountersAndTimingsOfBothEnds)
{
    Pair pair = Pair::open(unique_name());
    hdc_set_timing(1);
    EXPECT_TRUE(pair.client.send(pattern(300, 1)));
    hdc_set_timing(0);
    EXPECT_FALSE(pair.server.recv({}));

    const Words query = {"stat", "--session",         to_string(pair.client.info().id),
                         "-p",   to_string(getpid()), "--json"};
    const auto ends = rows(output(query), "sessions");
    const Row client = only(ends, {{"end", "client"}});
    EXPECT_EQ(client.at("send/moved_bytes"), "300");
    EXPECT_EQ(client.number("slowest_send/copy_ns"),
              pair.client.stats().own.send.slowest.phase_ns[2]);
    EXPECT_EQ(client.number("connect/total_ns"), pair.client.stats().own.open.total_ns);
    EXPECT_EQ(only(ends, {{"end", "server"}}).at("recv/too_big"), "1");
    EXPECT_EQ(hdcctl({"stat", unique_name()}).wait(), 1);
}

TEST(Stat, ShowsThePeriodThatAReaderHasLearnt)
{
    Pair pair = Pair::open(unique_name());
    std::jthread sender([&](const std::stop_token &stop) {
        for (auto due = std::chrono::steady_clock::now(); !stop.stop_requested();) {
            std::this_thread::sleep_until(due += std::chrono::milliseconds(in_vm() ? 40 : 4));
            EXPECT_TRUE(pair.client.send({}));
        }
    });
    ASSERT_TRUE(eventually(
        [&] { return pair.server.recv({}) && pair.server.anticipation().recv.period_ns; }));
    sender = {};

    const hdc_anticipation_stats learnt = pair.server.anticipation().recv;
    const Words query = {"stat", "-jp", to_string(getpid()), "--session",
                         to_string(pair.client.info().id)};
    const Row server = only(rows(output(query), "sessions"), {{"end", "server"}});
    EXPECT_EQ(server.number("recv/period_ns"), learnt.period_ns);
    EXPECT_EQ(server.number("recv/hits"), learnt.hits);
    EXPECT_EQ(server.number("recv/misses"), learnt.misses);
    EXPECT_EQ(server.number("recv/spent_ns"), learnt.spent_ns);
}

TEST(Top, RatesCountOnlyWhatMovesBetweenSamples)
{
    const std::string name = unique_name();
    Pair pair = Pair::open(name);
    ASSERT_TRUE(pair.client.send(pattern(10, 1)));
    Program top = hdcctl({"top", "--json", "--interval", "20ms", name});
    ASSERT_TRUE(top.says("\n"));
    ASSERT_TRUE(pair.client.send(pattern(50, 1)));
    ASSERT_TRUE(top.says("\"behind_bytes\":60"));
    EXPECT_EQ(top.interrupt(), 0);

    double messages = 0;
    double bytes = 0;
    for (const Row &row : rows(top.out(), "sessions")) {
        messages += row.number("send_per_s") > 0;
        bytes += row.number("traffic_bytes_per_s") > 0;
    }
    EXPECT_EQ(messages, 1);
    EXPECT_EQ(bytes, 1);
}

TEST(Top, TakesOverATerminalAndGivesItBackAtQ)
{
    const std::string name = unique_name();
    const Pair pair = Pair::open(name);
    int user = -1;
    int terminal = -1;
    ASSERT_EQ(openpty(&user, &terminal, nullptr, nullptr, nullptr), 0);
    Program top = hdcctl({"top", name}, [&] { dup2(dup2(terminal, STDIN_FILENO), STDOUT_FILENO); });
    std::string shown;
    const auto shows = [&](const std::string &text) {
        char piece[4096];
        while (!shown.contains(text) && readable(user, kPatience))
            shown.append(piece, read(user, piece, sizeof piece));
        return shown.contains(text);
    };
    EXPECT_TRUE(shows(name));
    EXPECT_EQ(write(user, "q", 1), 1);
    EXPECT_TRUE(shows("\033[?1049l"));
    EXPECT_EQ(top.wait(), 0);
    termios after{};
    tcgetattr(terminal, &after);
    EXPECT_TRUE(after.c_lflag & ECHO);
    close(user);
    close(terminal);
}

Row diagnosis(const char *check, const std::function<void()> &prepare = {}, int status = 0)
{
    Program doctor = hdcctl({"doctor", "--json"}, prepare);
    EXPECT_EQ(doctor.wait(), status) << doctor.err();
    return only(rows(doctor.out(), "checks"), {{"check", check}});
}

TEST(Doctor, SaysWhichBackEndServesAndWhatStandsInTheWay)
{
    EXPECT_TRUE(diagnosis("backend").at("detail").starts_with(on_module() ? "kmod" : "memfd"));
    EXPECT_TRUE(diagnosis("tracing", drop_capabilities).at("detail").contains("CAP_BPF"));

    const Row misspelt = diagnosis("backend", [] { setenv("HDC_BACKEND", "kmdo", 1); }, 1);
    EXPECT_TRUE(misspelt.at("fix").contains("HDC_BACKEND"));

    const Row fenced = diagnosis("membarrier", [] { setenv("HDC_MEMBARRIER", " Off", 1); });
    EXPECT_EQ(fenced.at("fix"), "unset HDC_MEMBARRIER");

    const auto small_files = [] {
        const rlimit limit{1 << 20, 1 << 20};
        setrlimit(RLIMIT_FSIZE, &limit);
        setenv("HDC_BACKEND", "memfd", 1);
    };
    EXPECT_TRUE(diagnosis("file size", small_files).at("fix").contains("ulimit -f"));
}

// Each case dresses up a mount namespace of its own.
TEST(Doctor, TellsTheModulesTroublesApart)
{
    if (!in_vm())
        GTEST_SKIP() << "needs the module, and root in a throwaway machine";
    const std::string unloaded =
        "mount -t tmpfs none /dev; mknod /dev/null c 1 3; mount -t tmpfs none /sys/module; ";
    // The host may have no /lib/modules to mount over, so /lib is replaced by links to itself.
    const std::string installed = unloaded + R"sh(
        mkdir -p /tmp/real /tmp/lib; mount --bind /lib /tmp/real; mount -t tmpfs none /tmp/lib
        ln -s /tmp/real/* /tmp/lib; rm -f /tmp/lib/modules
        d=/tmp/lib/modules/$(uname -r); mkdir -p $d; cp "$HDC_MODULE" $d; depmod -b /tmp
        mount --bind /tmp/lib /lib; )sh";
    const std::pair<std::string, const char *> cases[] = {
        {unloaded, "absent"},
        {installed, "not loaded"},
        {installed + "mkdir -p /sys/module/module/parameters; echo Y "
                     ">/sys/module/module/parameters/sig_enforce;",
         "unsigned"},
        {"mount --bind /dev/null /dev/hdc;", "too old"},
        {"touch /tmp/shut; chmod 0 /tmp/shut; mount --bind /tmp/shut /dev/hdc;", "not permitted"},
        {"mount -t tmpfs none /dev;", "loaded, but"},
    };
    for (const auto &[disguise, verdict] : cases) {
        Program doctor(
            {"unshare", "-m", "sh", "-ec",
             disguise + "unset HDC_BACKEND; exec setpriv --securebits +noroot \"$0\" doctor -j",
             built("bin/hdcctl")});
        ASSERT_EQ(doctor.wait(), 0) << verdict << doctor.err();
        const auto checks = rows(doctor.out(), "checks");
        EXPECT_TRUE(only(checks, {{"check", "backend"}, {"status", "ok"}})
                        .at("detail")
                        .starts_with("memfd"));
        const Row module = only(checks, {{"check", "module"}});
        EXPECT_TRUE(module.at("detail").starts_with(verdict)) << module.at("detail");
        EXPECT_NE(module.at("fix"), "null");
    }
}

// Runs a traced child to the next entry to a system call, or exit from one.
bool step(pid_t child, __ptrace_syscall_info &stop)
{
    return ptrace(PTRACE_SYSCALL, child, nullptr, nullptr) == 0 &&
           waitpid(child, nullptr, 0) == child &&
           ptrace(PTRACE_GET_SYSCALL_INFO, child, sizeof stop, &stop) > 0;
}

// Takes the features out of the module's first answer to a child that has asked to be traced.
void hide_module_features(pid_t child)
{
    ASSERT_EQ(waitpid(child, nullptr, 0), child);
    ASSERT_EQ(ptrace(PTRACE_SETOPTIONS, child, nullptr, long{PTRACE_O_TRACESYSGOOD}), 0);
    __ptrace_syscall_info call{}, result{};
    while (call.op != PTRACE_SYSCALL_INFO_ENTRY || call.entry.nr != SYS_ioctl ||
           static_cast<uint32_t>(call.entry.args[1]) != static_cast<uint32_t>(HDC_IOC_INFO))
        ASSERT_TRUE(step(child, call));
    ASSERT_TRUE(step(child, result));

    const hdc_info_args answer{.abi_version = HDC_ABI_VERSION};
    std::ofstream("/proc/" + to_string(child) + "/mem")
        .seekp(static_cast<std::streamoff>(call.entry.args[2]))
        .write(reinterpret_cast<const char *>(&answer), sizeof answer);
    ASSERT_EQ(ptrace(PTRACE_DETACH, child, nullptr, nullptr), 0);
}

TEST(Doctor, CallsAModuleWithoutKeysTooOld)
{
    if (!in_vm())
        GTEST_SKIP() << "needs the module";
    EXPECT_EQ(diagnosis("module").at("status"), "ok");

    Program doctor = hdcctl({"doctor", "--json"}, [] {
        setenv("HDC_BACKEND", "memfd", 1);
        ptrace(PTRACE_TRACEME, 0, nullptr, nullptr);
    });
    ASSERT_NO_FATAL_FAILURE(hide_module_features(doctor.pid()));
    ASSERT_EQ(doctor.wait(), 0) << doctor.err();
    const auto checks = rows(doctor.out(), "checks");
    EXPECT_TRUE(only(checks, {{"check", "backend"}}).at("detail").contains("not usable"));
    const Row module = only(checks, {{"check", "module"}, {"status", "warn"}});
    EXPECT_TRUE(module.at("detail").starts_with("too old")) << module.at("detail");
    EXPECT_TRUE(module.at("fix").contains("install the module of this release"));
}

} // namespace
} // namespace hdc::test
