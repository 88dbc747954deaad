// SPDX-License-Identifier: GPL-2.0 OR MIT
// Sessions in processes that close their standard descriptors, live in a chroot or end abruptly.
#include "session/peers.hpp"
#include "session/syscalls.hpp"

#include <csignal>
#include <fcntl.h>
#include <hdc/cq.h>
#include <hdc/queue.h>
#include <linux/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/un.h>

namespace hdc::test {
namespace {

using Process = LeakChecked;

TEST_F(Process, ThatHasClosedItsStandardDescriptorsFindsThemStillClosed)
{
    const Baton verdict;
    Child daemon([&] {
        for (int fd = 0; fd < 3; fd++)
            close(fd);
        std::atomic<uint64_t> landed = 0;
        const std::jthread logger([&](const std::stop_token &stop) {
            while (!stop.stop_requested())
                for (int fd = 0; fd < 3; fd++)
                    landed += write(fd, "a stray line\n", 13) >= 0 || errno != EBADF;
        });
        for (size_t round = scaled(100); round > 0; round--) {
            const Pair pair;
            Handle<hdc_cq, hdc_cq_close> cq;
            must(hdc_cq_open(nullptr, cq.out()));
            landed += !works(pair) ||
                      std::min(hdc_session_fd(pair.client), hdc_session_room_fd(pair.server)) < 3;
            for (int fd = 0; fd < 3; fd++)
                landed += fcntl(fd, F_GETFD) >= 0;
        }
        verdict.pass(landed);
    });
    EXPECT_EQ(verdict.take(), 0U);
    daemon.join();
}

TEST_F(Process, OfNobodyInAChrootReachesItsOwnName)
{
    if (geteuid() != 0 || sanitized())
        GTEST_SKIP() << "needs root, and no sanitizer, which needs /proc";
    const Scratch empty;
    Child([&] {
        must(chroot(empty.file("").c_str()));
        become_user(65534);
        const Pair pair({.backend = HDC_BACKEND_MEMFD});
        must(send_pattern(pair.client, 2 * kMega, 1));
        EXPECT_TRUE(receives(pair.server, 2 * kMega, 1));
    }).join();
}

TEST_F(Process, WhoseKernelCannotPopulatePagesStillSends)
{
    supervise(
        [] {
            const Pair pair;
            must(send_pattern(pair.client, kLarge, 1));
            EXPECT_TRUE(works(Pair()) && receives(pair.server, kLarge, 1));
        },
        [](const seccomp_data &call) {
            return call.nr == SYS_madvise && call.args[2] == MADV_POPULATE_WRITE ? EINVAL : 0;
        });
}

TEST_F(Process, ThatGivesUpOnAStuckListenerLeavesNoDescriptorInFlight)
{
    Child([] {
        constexpr size_t kFewDescriptors = 64;
        set_limit(RLIMIT_NOFILE, kFewDescriptors);
        if (geteuid() == 0)
            become_user(54322);
        const std::string name = unique_name();
        const OwnedListener stuck = listen_on(name);
        for (size_t tries = 0; tries < 2 * kFewDescriptors; tries++)
            ASSERT_EQ(hdc_connect(name.c_str(), nullptr, 0, OwnedSession().out()), -EAGAIN);
        EXPECT_TRUE(works(Pair()));
        EXPECT_EQ(hdc_accept(stuck, 0, OwnedSession().out()), -EAGAIN);
    }).join();
}

TEST_F(Process, ThatDialsTheWrongKindOfSocketIsToldWhatIsThere)
{
    const Scratch scratch;
    const auto error_at = [](const std::string &path) {
        EXPECT_EQ(hdc_connect(path.c_str(), nullptr, kPatience, OwnedSession().out()), -EPROTO);
        return std::string(hdc_last_error());
    };
    const int datagrams = socket(AF_UNIX, SOCK_DGRAM, 0);
    sockaddr_un address{.sun_family = AF_UNIX};
    scratch.file().copy(address.sun_path, sizeof address.sun_path - 1);
    must(bind(datagrams, reinterpret_cast<sockaddr *>(&address), sizeof address));
    EXPECT_TRUE(error_at(scratch.file()).contains("another type"));
    close(datagrams);

    Handle<hdc_group, hdc_group_leave> group;
    must(hdc_group_join(scratch.file("group").c_str(), nullptr, kPatience, group.out()));
    EXPECT_TRUE(error_at(scratch.file("group")).contains("of a group"));

    const OwnedListener listener = listen_on(scratch.file("sessions"));
    Blocked accepting([&] { return hdc_accept(listener, HDC_FOREVER, OwnedSession().out()); });
    EXPECT_EQ(hdc_group_join(scratch.file("sessions").c_str(), nullptr, kPatience, group.out()),
              -EPROTO);
    EXPECT_TRUE(error_mentions("of a listener for sessions"));
    hdc_listener_shutdown(listener);
}

// A timer's handler calls exit() at any point of a busy loop, and that closes everything.
TEST_F(Process, MayExitFromASignalHandlerAndCloseOnTheWayOut)
{
    if (sanitized())
        GTEST_SKIP() << "a sanitizer's own locks are not safe from signals";
    static hdc_session *to_close;
    static hdc_cq *cq;
    for (size_t round = 0; round < scaled(100); round++) {
        Remote peer([&](hdc_session *session) {
            to_close = session;
            must(hdc_cq_open(nullptr, &cq));
            must(hdc_cq_add_session(cq, session, 0));
            const std::vector<std::byte> message(kLarge);
            hdc_completion news;
            atexit([] {
                hdc_cq_close(cq);
                hdc_session_close(to_close);
                _exit(0);
            });
            signal(SIGALRM, [](int) { exit(0); });
            // Early on the locks are mutexes, and later they are biased.
            const itimerval soon{.it_value = {.tv_usec = static_cast<long>(1 + round % 20 * 40)}};
            setitimer(ITIMER_REAL, &soon, nullptr);
            for (;;) {
                hdc_send(session, message.data(), round % 2 ? kLarge : 8, 0);
                hdc_cq_poll(cq, &news, 1, 0);
            }
        });
        ssize_t code;
        while ((code = try_receive(peer.session, kPatience)) >= 0) {
        }
        ASSERT_EQ(code, -EPIPE) << "in round " << round;
        peer.child.join();
    }
}

} // namespace
} // namespace hdc::test
