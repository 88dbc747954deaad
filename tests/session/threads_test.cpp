// SPDX-License-Identifier: GPL-2.0 OR MIT
// One session under several threads, with and without membarrier.
#include "session/stream.hpp"
#include "session/syscalls.hpp"

#include <fcntl.h>
#include <sys/syscall.h>

namespace hdc::test {
namespace {

using Threads = LeakChecked;

struct Numbered {
    uint64_t sender;
    uint64_t number;
};

constexpr size_t kSenders = 3;

// The first thread of each side works without a pause, and so earns the bias. The others keep
// taking it away.
void share_one_session()
{
    const Pair pair;
    const uint64_t each = scaled(1000), counts[kSenders] = {100 * each, each, each};
    std::atomic<uint64_t> received[kSenders] = {}, sums[kSenders] = {};
    const auto pause_unless_first = [](size_t thread, uint64_t step) {
        if (thread > 0 && step % 8 == 0)
            usleep(50);
    };
    const auto send = [&](size_t thread) {
        Numbered message[1024];
        for (uint64_t number = 1; number <= counts[thread]; number++) {
            message[0] = {thread, number};
            must(hdc_send(pair.client, message, number % 500 ? sizeof *message : sizeof message,
                          HDC_FOREVER));
            pause_unless_first(thread, number);
        }
    };
    const auto receive = [&](size_t thread) {
        Numbered message[1024];
        uint64_t last[kSenders] = {};
        for (uint64_t step = 0; hdc_recv(pair.server, message, sizeof message, HDC_FOREVER) > 0;) {
            const auto [sender, number] = message[0];
            ASSERT_TRUE(sender < kSenders && number > std::exchange(last[sender], number));
            received[sender].fetch_add(1, std::memory_order_relaxed);
            sums[sender].fetch_add(number, std::memory_order_relaxed);
            pause_unless_first(thread, step++);
        }
    };
    {
        const std::jthread receivers[] = {std::jthread(receive, 0), std::jthread(receive, 1)};
        {
            const std::jthread senders[] = {std::jthread(send, 0), std::jthread(send, 1),
                                            std::jthread(send, 2)};
        }
        hdc_session_shutdown(pair.client);
    }
    for (size_t sender = 0; sender < kSenders; sender++) {
        EXPECT_EQ(received[sender], counts[sender]);
        EXPECT_EQ(sums[sender], counts[sender] * (counts[sender] + 1) / 2);
    }
}

// The library decides about membarrier as it is loaded, so this takes a new program.
void share_in_a_new_program()
{
    must(dup2(open("/dev/null", O_WRONLY), STDOUT_FILENO));
    execl("/proc/self/exe", "session_test", "--gtest_filter=Threads.ShareBothDirections", nullptr);
    _exit(1);
}

TEST_F(Threads, ShareBothDirections)
{
    share_one_session();
}

TEST_F(Threads, NeedNoMembarrierWhenItIsSwitchedOff)
{
#ifndef __GLIBC__
    GTEST_SKIP() << "musl itself calls membarrier when it starts a thread";
#endif
    Child([] {
        const Variable off("HDC_MEMBARRIER", "off");
        filter_syscall(SYS_membarrier, SECCOMP_RET_KILL_PROCESS);
        share_in_a_new_program();
    }).join();
}

TEST_F(Threads, NeedNoMembarrierWhereItIsRefused)
{
    Child([] {
        filter_syscall(SYS_membarrier, SECCOMP_RET_ERRNO | EPERM);
        share_in_a_new_program();
    }).join();
}

TEST_F(Threads, SurviveTheLossOfMembarrierInMidLife)
{
    Child([] {
        filter_syscall(SYS_membarrier, SECCOMP_RET_ERRNO | EPERM);
        share_one_session();
    }).join();
}

TEST_F(Threads, HandASessionOnAsTheyComeAndGo)
{
    const Pair pair;
    StreamWriter writer(pair.client);
    StreamReader reader(pair.server);
    const auto work = [&] {
        for (int step = 0; step < 300; step++) {
            must(writer.step(0));
            while (reader.received() < writer.sent())
                must(reader.step(0));
        }
    };
    for (int round = 0; round < 4; round++) {
        std::thread(work).join();
        std::thread(work).join();
        work();
    }
    EXPECT_EQ(reader.step(0), -EAGAIN);
}

TEST_F(Threads, StreamBothWaysWhileAnotherAsksAboutTheSession)
{
    const Pair pair;
    const uint64_t total = scaled(20'000);
    const std::jthread onlooker([&](const std::stop_token &stop) {
        for (; !stop.stop_requested(); usleep(500)) {
            must(hdc_session_alive(pair.client));
            must(hdc_session_trim(pair.client));
            must(hdc_session_poll(pair.client, HDC_READY_RECV | HDC_READY_SEND));
        }
    });
    std::vector<std::jthread> threads;
    for (hdc_session *end : {+pair.client, +pair.server}) {
        threads.emplace_back([=] {
            for (StreamWriter writer(end); writer.sent() < total;)
                must(writer.step(HDC_FOREVER, total));
        });
        threads.emplace_back([=] {
            for (StreamReader reader(end); reader.received() < total;)
                must(reader.step(HDC_FOREVER));
        });
    }
}

TEST_F(Threads, ThatSleepOnOneSessionEachGetAMessage)
{
    const Pair pair;
    const auto receive = [&] { return try_receive(pair.server, HDC_FOREVER); };
    Blocked first(receive), second(receive), third(receive);
    for (const size_t size : {1, 10, 100})
        must(send_pattern(pair.client, size, 0));
    EXPECT_EQ(first.result() + second.result() + third.result(), 111);
}

TEST_F(Threads, AreWokenByAShutdownAtEitherEnd)
{
    for (const int expected : {-ESHUTDOWN, -EPIPE}) {
        const Pair pair;
        fill(pair.client, kLarge);
        const auto receive = [&] { return try_receive(pair.client, HDC_FOREVER); };
        Blocked calls[] = {
            Blocked(receive), Blocked(receive),
            Blocked([&] { return send_pattern(pair.client, kLarge, 0, HDC_FOREVER); }),
            Blocked([&] { return hdc_session_await_room(pair.client, HDC_FOREVER); })};
        hdc_session_shutdown(expected == -EPIPE ? pair.server : pair.client);
        for (Blocked &call : calls)
            EXPECT_EQ(call.result(), expected);
    }
}

TEST_F(Threads, ThatRaceWithAShutdownDeliverExactlyWhatSucceeded)
{
    std::minstd_rand random(seed());
    for (size_t round = scaled(200); round > 0; round--) {
        const Pair pair({.wait_policy = round % 8 ? HDC_WAIT_ADAPTIVE : HDC_WAIT_SPIN});
        uint64_t sent = 0, received = 0;
        std::thread sender([&] {
            while (hdc_send(pair.client, &sent, sizeof sent, HDC_FOREVER) == 0)
                sent++;
        });
        std::thread closer;
        const uint64_t moment = random() % 3000;
        for (uint64_t number; hdc_recv(pair.server, &number, sizeof number, HDC_FOREVER) > 0;)
            if (received++ == moment)
                closer = std::thread(hdc_session_shutdown, +pair.client);
        sender.join();
        closer.join();
        ASSERT_EQ(received, sent);
    }
}

TEST_F(Threads, HaveTheirOwnErrorMessages)
{
    const Pair pair;
    EXPECT_EQ(try_receive(pair.server), -EAGAIN);
    const std::string own = hdc_last_error();
    std::thread([&] {
        EXPECT_EQ(hdc_session_poll(pair.server, 64), -EINVAL);
        EXPECT_TRUE(error_mentions("0x40"));
    }).join();
    EXPECT_EQ(hdc_last_error(), own);
}

} // namespace
} // namespace hdc::test
