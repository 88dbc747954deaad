// SPDX-License-Identifier: GPL-2.0 OR MIT
// Timeouts, descriptors, wake-ups and signals. A lost wake-up shows as a test that runs out of
// time.
#include "session/stream.hpp"

#include <csignal>
#include <hdc/stats.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>

namespace hdc::test {
namespace {

using Waiting = LeakChecked;

constexpr hdc_options kPolicies[] = {{.wait_policy = HDC_WAIT_ADAPTIVE},
                                     {.wait_policy = HDC_WAIT_SPIN},
                                     {.wait_policy = HDC_WAIT_SLEEP},
                                     {.priority = HDC_PRIORITY_LOW}};

int64_t now_ns(clockid_t clock = CLOCK_MONOTONIC)
{
    timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * 1000 * kMs + now.tv_nsec;
}

// Lands the next step anywhere from before the peer has looked to after it has gone to sleep.
void dawdle(std::minstd_rand &random)
{
    for (const int64_t until = now_ns() + random() % (200 << random() % 10); now_ns() < until;) {
    }
}

class EventLoop {
public:
    EventLoop(hdc_session *session, uint32_t trigger)
    {
        epoll_event event{.events = EPOLLIN | trigger};
        must(epoll_ctl(fd_, EPOLL_CTL_ADD, hdc_session_fd(session), &event));
    }

    ~EventLoop() { close(fd_); }

    bool fired(int64_t timeout_ns = 0) const
    {
        epoll_event event;
        return epoll_wait(fd_, &event, 1, static_cast<int>(timeout_ns / kMs)) == 1;
    }

private:
    int fd_ = epoll_create1(EPOLL_CLOEXEC);
};

// Interrupts this process over and over, with a handler that asks for calls to be restarted.
class Pestered {
public:
    Pestered()
    {
        struct sigaction action{};
        action.sa_handler = [](int) {};
        action.sa_flags = SA_RESTART;
        must(sigaction(SIGUSR1, &action, nullptr));
        sigevent event{.sigev_signo = SIGUSR1, .sigev_notify = SIGEV_SIGNAL};
        must(timer_create(CLOCK_MONOTONIC, &event, &timer_));
        const timespec interval{.tv_nsec = in_vm() ? 3 * kMs : kMs / 5};
        const itimerspec schedule{interval, interval};
        must(timer_settime(timer_, 0, &schedule, nullptr));
    }

    ~Pestered() { timer_delete(timer_); }

private:
    timer_t timer_{};
};

// Makes each kind of call wait in vain, and shows `check` how to make it.
void for_each_blocking_call(const hdc_options &options,
                            const std::function<void(std::function<ssize_t(int64_t)>)> &check)
{
    const Pair pair(options);
    const std::string deaf = unique_name();
    const OwnedListener unvisited = listen_on(unique_name()), unattended = listen_on(deaf);
    const size_t sent = fill(pair.client, 8 * kKilo);
    hdc_view view;
    OwnedSession session;
    check([&](int64_t timeout) { return try_receive(pair.client, timeout); });
    check([&](int64_t timeout) { return hdc_recv_view(pair.client, timeout, &view); });
    check([&](int64_t timeout) { return hdc_next_size(pair.client, timeout); });
    check([&](int64_t timeout) { return send_pattern(pair.client, 8 * kKilo, 0, timeout); });
    check([&](int64_t timeout) { return hdc_session_await_room(pair.client, timeout); });
    check([&](int64_t timeout) { return hdc_accept(unvisited, timeout, session.out()); });
    check([&](int64_t timeout) {
        return hdc_connect(deaf.c_str(), nullptr, timeout, session.out());
    });
    for (size_t key = 0; key < sent; key++)
        ASSERT_TRUE(receives(pair.server, 8 * kKilo, key));
    EXPECT_EQ(try_receive(pair.server), -EAGAIN);
}

TEST_F(Waiting, ATimeoutRunsItsFullLengthUnderEveryPolicy)
{
    for (const hdc_options &options : kPolicies)
        for_each_blocking_call(options, [](const auto &call) {
            EXPECT_EQ(call(0), -EAGAIN);
            EXPECT_EQ(call(1), -ETIMEDOUT);
            const int64_t start = now_ns();
            EXPECT_EQ(call(12 * kMs), -ETIMEDOUT);
            EXPECT_GE(now_ns() - start, 12 * kMs);
        });
}

TEST_F(Waiting, ASignalEndsEverySleepAndNothingIsSentOrConsumed)
{
    Child([] {
        for_each_blocking_call({}, [](const auto &call) {
            const Pestered pestered;
            EXPECT_EQ(call(HDC_FOREVER), -EINTR);
            EXPECT_EQ(call(INT64_MAX), -EINTR);
        });
    }).join();
}

TEST_F(Waiting, SignalsLoseAndRepeatNothingInAStream)
{
    const uint64_t total = scaled(30'000);
    const auto unless_interrupted = [](int code) { must(code == -EINTR ? 0 : code); };
    Remote peer([&](hdc_session *session) {
        const Pestered pestered;
        for (StreamWriter writer(session); writer.sent() < total;)
            unless_interrupted(writer.step(HDC_FOREVER, total));
    });
    const Pestered pestered;
    for (StreamReader reader(peer.session); reader.received() < total;)
        unless_interrupted(reader.step(HDC_FOREVER));
    peer.child.join();
    EXPECT_EQ(try_receive(peer.session), -EPIPE);
}

TEST_F(Waiting, AStepOfTheWallClockMovesNoDeadline)
{
    if (!in_vm())
        GTEST_SKIP() << "would step this machine's clock";
    const auto step_clock = [](time_t seconds) {
        timespec now;
        clock_gettime(CLOCK_REALTIME, &now);
        now.tv_sec += seconds;
        must(clock_settime(CLOCK_REALTIME, &now));
    };
    const Pair pair;
    fill(pair.client, kLarge);
    for (const time_t seconds : {3600, -3600}) {
        const auto lasted = [](const auto &call) {
            const int64_t start = now_ns();
            return call() == -ETIMEDOUT && now_ns() - start >= 300 * kMs;
        };
        const std::jthread receiver(
            [&] { EXPECT_TRUE(lasted([&] { return try_receive(pair.client, 300 * kMs); })); });
        const std::jthread sender([&] {
            EXPECT_TRUE(lasted([&] { return hdc_session_await_room(pair.client, 300 * kMs); }));
        });
        usleep(150'000);
        step_clock(seconds);
    }
}

TEST_F(Waiting, ThePolicySaysWhetherAWaitSleeps)
{
    for (const hdc_options &options : kPolicies) {
        const Pair pair(options);
        const auto slept = [&] {
            rusage before, after;
            getrusage(RUSAGE_THREAD, &before);
            EXPECT_EQ(try_receive(pair.server, 10 * kMs), -ETIMEDOUT);
            getrusage(RUSAGE_THREAD, &after);
            return after.ru_nvcsw > before.ru_nvcsw;
        };
        EXPECT_TRUE(eventually([&] { return slept() == (options.wait_policy != HDC_WAIT_SPIN); }));
    }
}

TEST_F(Waiting, TheDescriptorIsReadableFromAMessageUntilEagain)
{
    const Pair pair;
    const int fd = hdc_session_fd(pair.server);
    for (int round = 0; round < 3; round++) {
        EXPECT_FALSE(readable(fd));
        must(send_pattern(pair.client, 10, 1));
        must(send_pattern(pair.client, kLarge, 2));
        EXPECT_TRUE(readable(fd));
        EXPECT_TRUE(receives(pair.server, 10, 1));
        EXPECT_TRUE(readable(fd));
        EXPECT_TRUE(receives(pair.server, kLarge, 2));
        EXPECT_EQ(try_receive(pair.server), -EAGAIN);
    }
    hdc_session_shutdown(pair.client);
    EXPECT_EQ(try_receive(pair.server), -EPIPE);
    EXPECT_TRUE(readable(fd));
    EXPECT_EQ(hdc_session_poll(pair.server, HDC_READY_RECV | HDC_READY_SEND), 3);
}

// Its process stops in the middle of the copy, until it is continued.
void send_with_a_stop(hdc_session *session, size_t size)
{
    static std::byte *trap;
    auto *message = static_cast<std::byte *>(
        mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    fill_pattern({message, size}, 1);
    mprotect(trap = message + size / 2, 1, PROT_NONE);
    signal(SIGSEGV, [](int) {
        raise(SIGSTOP);
        mprotect(trap, 1, PROT_READ);
    });
    must(hdc_recv(session, nullptr, 0, kPatience));
    must(hdc_send(session, message, size, kPatience));
}

TEST_F(Waiting, AHalfWrittenMessageWakesABlockedReceiveButNotTheDescriptor)
{
    constexpr size_t kSize = 2 * kMega;
    for (const bool blocking : {false, true}) {
        Remote peer([](hdc_session *session) { send_with_a_stop(session, kSize); });
        const int fd = hdc_session_fd(peer.session);
        std::optional<Blocked> receive;
        if (blocking)
            receive.emplace([&] { return !receives(peer.session, kSize, 1); });
        must(hdc_send(peer.session, nullptr, 0, kPatience));
        ASSERT_TRUE(has_changed(peer.child, WSTOPPED));

        hdc_session_stats stats;
        must(hdc_session_get_stats(peer.session, &stats));
        EXPECT_EQ(stats.peer.send.wakeups, blocking);
        EXPECT_TRUE(blocking || !readable(fd));
        kill(peer.child.pid(), SIGCONT);
        EXPECT_TRUE(blocking ? receive->result() == 0 : bool(receives(peer.session, kSize, 1)));
        peer.child.join();
    }
}

TEST_F(Waiting, ADescriptorFetchedLateTellsOfTheQueueAsItIs)
{
    for (const bool pending : {false, true}) {
        const Pair pair;
        for (int turn = 0; turn < 3000; turn++) {
            must(hdc_send(pair.client, "", 1, 0));
            must(try_receive(pair.server));
            if (turn == 1)
                EXPECT_EQ(try_receive(pair.server, kMs), -ETIMEDOUT);
        }
        if (pending)
            must(hdc_send(pair.client, "", 1, 0));
        EXPECT_EQ(readable(hdc_session_fd(pair.server)), pending);
        must(hdc_send(pair.client, "", 1, 0));
        EXPECT_TRUE(readable(hdc_session_fd(pair.server)));
    }
}

TEST_F(Waiting, TheDescriptorTellsOfRoom)
{
    for (const size_t size : {kKilo, kLarge}) {
        const Pair pair;
        EXPECT_EQ(hdc_session_poll(pair.client, HDC_READY_SEND), HDC_READY_SEND);
        const size_t sent = fill(pair.client, size);
        EXPECT_EQ(hdc_session_poll(pair.client, HDC_READY_SEND | HDC_READY_RECV), 0);
        const int fd = hdc_session_fd(pair.client);
        EXPECT_FALSE(readable(fd));
        for (size_t key = 0; key < sent; key++)
            must(try_receive(pair.server));
        EXPECT_TRUE(readable(fd));
        EXPECT_EQ(hdc_session_poll(pair.client, HDC_READY_SEND | HDC_READY_RECV), HDC_READY_SEND);
        EXPECT_FALSE(readable(fd));
        EXPECT_EQ(send_pattern(pair.client, size, 0, 0), 0);
    }
}

TEST_F(Waiting, EachTimeRoomComesIsAnEdgeThoughAMessageLiesUnread)
{
    constexpr size_t kJustLarge = 16 * kKilo + 1;
    const Pair pair({.send_window = 1});
    const EventLoop loop(pair.client, EPOLLET);
    must(send_pattern(pair.server, 1, 0));
    EXPECT_TRUE(loop.fired());
    // More rings than a socket's buffer holds.
    for (int round = 0; round < 1200; round++) {
        fill(pair.client, kJustLarge);
        ASSERT_EQ(hdc_session_poll(pair.client, HDC_READY_SEND), 0);
        must(try_receive(pair.server));
        ASSERT_TRUE(loop.fired()) << "round " << round;
    }
}

// The peer waits for an answer to each burst, so one missed message stops everything. The long
// bursts make the sender drop its fence.
void expect_no_missed_message(const hdc_options &options,
                              const std::function<void(hdc_session *)> &serve)
{
    Remote peer(serve, options);
    std::minstd_rand random(seed());
    for (size_t round = scaled(options.wait_policy == HDC_WAIT_SPIN ? 500 : 5000); round; round--) {
        for (uint64_t left = random() % 128 ? random() % 3 : 1500; left > 0; left--)
            must(hdc_send(peer.session, "x", 1, HDC_FOREVER));
        dawdle(random);
        must(hdc_send(peer.session, "", 0, HDC_FOREVER));
        must(try_receive(peer.session, HDC_FOREVER));
    }
    hdc_session_shutdown(peer.session);
    peer.child.join();
}

// Answers each empty message, until a receive fails.
ssize_t answer_bursts(hdc_session *session, int64_t timeout_ns)
{
    for (char byte;;) {
        const ssize_t size = hdc_recv(session, &byte, 1, timeout_ns);
        if (size < 0)
            return size;
        if (size == 0)
            must(hdc_send(session, "", 0, 0));
    }
}

TEST_F(Waiting, ABlockingReceiverNeverSleepsThroughAMessage)
{
    for (const hdc_options &options : std::span(kPolicies, 3))
        expect_no_missed_message(options, [](hdc_session *session) {
            EXPECT_EQ(answer_bursts(session, HDC_FOREVER), -EPIPE);
        });
}

TEST_F(Waiting, AnEventLoopNeverSleepsThroughAMessageNorWakesForEver)
{
    for (const uint32_t trigger : {uint32_t{0}, uint32_t{EPOLLET}})
        expect_no_missed_message({}, [&](hdc_session *session) {
            const EventLoop loop(session, trigger);
            for (int in_vain = 0;;) {
                ASSERT_TRUE(loop.fired(kPatience));
                in_vain = hdc_next_size(session, 0) == -EAGAIN ? in_vain + 1 : 0;
                ASSERT_LT(in_vain, 4);
                if (in_vain == 0 && answer_bursts(session, 0) == -EPIPE)
                    return;
            }
        });
}

TEST_F(Waiting, ASenderNeverSleepsThroughRoom)
{
    const uint64_t total = scaled(30'000);
    for (const bool event_loop : {false, true}) {
        Remote peer(
            [&](hdc_session *session) {
                const EventLoop loop(session, EPOLLET);
                for (StreamWriter writer(session); writer.sent() < total;) {
                    const int code = writer.step(event_loop ? 0 : HDC_FOREVER, total);
                    if (code != -EAGAIN)
                        must(code);
                    else if (hdc_session_poll(session, HDC_READY_SEND) == 0)
                        ASSERT_TRUE(loop.fired(kPatience));
                }
            },
            {.send_window = 1, .wait_policy = HDC_WAIT_SLEEP});
        std::minstd_rand random(seed());
        for (StreamReader reader(peer.session); reader.received() < total;) {
            must(reader.step(HDC_FOREVER));
            if (random() % 8 == 0)
                dawdle(random);
        }
        peer.child.join();
    }
}

} // namespace
} // namespace hdc::test
