// SPDX-License-Identifier: GPL-2.0 OR MIT
// Readers of messages on a clock. How soon those arrive is a matter for the benchmarks.
#include "waiting/fixture.hpp"

#include <sys/resource.h>
#include <sys/syscall.h>
#include <thread>

namespace {
thread_local bool every_yield_switches;
}

// The library learns from this count whether a yield has let another thread run. Whether it does is
// the scheduler's choice, so a test that needs it to has the count go up each time.
// glibc declares the function noexcept, and musl does not.
extern "C" int getrusage(int who, rusage *usage) noexcept(noexcept(getrusage(0, nullptr)))
{
    static thread_local long added;
    const long result = syscall(SYS_getrusage, who, usage);
    added += every_yield_switches;
    usage->ru_nivcsw += added;
    return static_cast<int>(result);
}

namespace hdc::test {
namespace {

using Anticipation = LeakChecked;

// Long enough for an emulated machine to keep to.
const int64_t kPeriod = (in_vm() ? 40 : 4) * kMs;
constexpr uint64_t kHitsWanted = 3;

// Calls `send` with 0, 1, 2 and so on at each tick, from a thread of its own.
std::jthread tick(int core, int64_t period, std::function<void(uint64_t)> send)
{
    return std::jthread([=](const std::stop_token &stop) {
        run_on(core);
        auto due = std::chrono::steady_clock::now();
        for (uint64_t number = 0; !stop.stop_requested(); number++) {
            std::this_thread::sleep_until(due += std::chrono::nanoseconds(period));
            send(number);
        }
    });
}

hdc_anticipation_stats stats_of(hdc_session *session)
{
    hdc_anticipation both;
    must(hdc_session_get_anticipation(session, &both));
    return both.recv;
}

std::function<void(uint64_t)> sender(hdc_session *session)
{
    return [=](uint64_t number) { must(hdc_send(session, &number, sizeof number, kPatience)); };
}

uint64_t receive(hdc_session *session, int64_t timeout_ns = kPatience)
{
    uint64_t number;
    must(hdc_recv(session, &number, sizeof number, timeout_ns));
    return number;
}

// Checks each message until `done`, on a core beside the sender's.
void read_until(const std::function<void(uint64_t)> &send, const std::function<uint64_t()> &take,
                const std::function<bool()> &done)
{
    const std::vector<int> cores = two_cores();
    std::thread([&] {
        run_on(cores[1]);
        const std::jthread writer = tick(cores[0], kPeriod, send);
        for (uint64_t number = 0; !done(); number++) {
            ASSERT_LT(static_cast<int64_t>(number) * kPeriod, kPatience);
            ASSERT_EQ(take(), number);
        }
    }).join();
}

bool has_learnt(const hdc_anticipation_stats &stats, int64_t period = kPeriod)
{
    return stats.hits >= kHitsWanted && stats.spent_ns > 0 &&
           std::abs(static_cast<int64_t>(stats.period_ns) - period) < period / 20;
}

class OnTwoCores : public LeakChecked {
protected:
    void SetUp() override
    {
        if (two_cores().empty())
            GTEST_SKIP() << "needs two cores";
    }
};

TEST_F(OnTwoCores, AReceivingThreadLearnsThePeriodAndThenSleepsThroughASilence)
{
    const Pair pair;
    read_until(
        sender(pair.client), [&] { return receive(pair.server); },
        [&] { return has_learnt(stats_of(pair.server)); });
    drain(pair.server);
    EXPECT_EQ(try_receive(pair.server, 5 * kPeriod), -ETIMEDOUT);
    const uint64_t spent = stats_of(pair.server).spent_ns;
    EXPECT_EQ(try_receive(pair.server, 5 * kPeriod), -ETIMEDOUT);
    EXPECT_EQ(stats_of(pair.server).spent_ns, spent);
}

TEST_F(OnTwoCores, AReaderStopsAnticipatingWhileOtherWorkWantsItsCore)
{
    constexpr uint64_t kMessages = 60;
    const Pair pair;
    const auto expected = [&] { return stats_of(pair.server).hits + stats_of(pair.server).misses; };
    uint64_t expected_before = 0;
    uint64_t received_since = 0;
    read_until(
        sender(pair.client), [&] { return receive(pair.server); },
        [&] {
            if (every_yield_switches)
                return ++received_since == kMessages;
            every_yield_switches = has_learnt(stats_of(pair.server));
            expected_before = expected();
            return false;
        });
    EXPECT_LT(expected() - expected_before, kMessages / 4);
}

TEST_F(OnTwoCores, ASendThatWaitsForRoomLearnsItsReadersPeriod)
{
    const Pair pair(kNarrow);
    fill(pair.client, kBlock);
    uint64_t sent = 0;
    read_until([&](uint64_t) { must(try_receive(pair.server, kPatience)); },
               [&] { return must(send_pattern(pair.client, kBlock, 0)), sent++; },
               [&] {
                   hdc_anticipation both;
                   must(hdc_session_get_anticipation(pair.client, &both));
                   return has_learnt(both.send);
               });
}

TEST_F(OnTwoCores, ACompletionQueueLearnsTwoPeriods)
{
    const Pair fast, slow;
    const OwnedCq cq = open_cq();
    must(hdc_cq_add_session(cq, fast.server, 0));
    must(hdc_cq_add_session(cq, slow.server, 1));
    const int64_t longer = kPeriod * 17 / 10;
    const std::jthread other = tick(two_cores()[0], longer, sender(slow.client));
    uint64_t expected = 0;
    const auto take = [&] {
        while (next(cq).cookie == 1)
            EXPECT_EQ(receive(slow.server, 0), expected++);
        return receive(fast.server, 0);
    };
    read_until(sender(fast.client), take, [&] {
        return has_learnt(stats_of(fast.server)) && has_learnt(stats_of(slow.server), longer);
    });
}

TEST_F(OnTwoCores, ASessionMayBeClosedWhileAnotherThreadSleepsTowardsItsWindow)
{
    Pair pair;
    const OwnedCq cq = open_cq();
    must(hdc_cq_add_session(cq, pair.server, 0));
    read_until(
        sender(pair.client), [&] { return next(cq), receive(pair.server, 0); },
        [&] { return has_learnt(stats_of(pair.server)); });
    drain(pair.server);
    const std::jthread closer([&] {
        std::this_thread::sleep_for(std::chrono::nanoseconds(kPeriod / 4));
        pair.server = {};
    });
    hdc_completion none;
    EXPECT_EQ(hdc_cq_poll(cq, &none, 1, 5 * kPeriod), -ETIMEDOUT);
}

TEST_F(OnTwoCores, AJettyLearnsThePeriod)
{
    Pair pair;
    hdc_session *session = pair.server;
    const OwnedJetty jetty = open_jetty(pair.server);
    const auto take = [&] {
        uint64_t number;
        must(post_recv(jetty, &number, sizeof number));
        must(next(jetty).status);
        return number;
    };
    read_until(sender(pair.client), take, [&] { return has_learnt(stats_of(session)); });
}

TEST_F(OnTwoCores, ABufferQueueLearnsThePeriodAloneAndInACompletionQueue)
{
    for (const bool alone : {true, false}) {
        const std::string name = unique_name();
        const Member producer(name), consumer(name);
        const uint32_t id = producer.create(64);
        consumer.attach({id});
        const OwnedCq cq = open_cq();
        if (!alone)
            must(hdc_cq_add_queue(cq, consumer, id, HDC_READY_RECV, 0));
        const auto send = [&](uint64_t number) { must(producer.put(id, number, kPatience)); };
        const auto take = [&] {
            if (!alone)
                next(cq);
            return consumer.take(id, alone ? kPatience : 0);
        };
        read_until(send, take, [&] {
            hdc_anticipation both;
            must(hdc_queue_get_anticipation(producer, id, &both));
            return has_learnt(both.recv);
        });
    }
}

TEST_F(Anticipation, IsOffForOtherPoliciesLowPriorityAndAPeerOnTheSameCore)
{
    for (const hdc_options &options : {hdc_options{.wait_policy = HDC_WAIT_SLEEP},
                                       hdc_options{.priority = HDC_PRIORITY_LOW}, hdc_options{}}) {
        const Pair pair(options);
        const std::vector<int> cores = two_cores();
        const bool apart = (options.wait_policy || options.priority) && !cores.empty();
        const int core = apart ? cores[0] : sched_getcpu();
        std::thread([&] {
            run_on(apart ? cores[1] : core);
            const std::jthread writer = tick(core, kPeriod, sender(pair.client));
            for (uint64_t number = 0; number < 15; number++)
                ASSERT_EQ(receive(pair.server), number);
        }).join();
        EXPECT_EQ(stats_of(pair.server).spent_ns, 0U);
    }
}

TEST_F(Anticipation, IsOffForAThreadOfTheSameMemberThatEnqueuesOnTheSameCore)
{
    const Member member(unique_name());
    const uint32_t id = member.create(64);
    const int core = sched_getcpu();
    std::thread([&] {
        run_on(core);
        const std::jthread writer =
            tick(core, kPeriod, [&](uint64_t number) { must(member.put(id, number, kPatience)); });
        for (int64_t number = 0; number < 15; number++)
            ASSERT_EQ(member.take(id, kPatience), number);
    }).join();
    hdc_anticipation both;
    must(hdc_queue_get_anticipation(member, id, &both));
    EXPECT_EQ(both.recv.spent_ns, 0U);
}

// Most guesses are wrong here: the sender keeps to a clock just long enough to be believed.
TEST_F(Anticipation, LosesNoMessageToAWrongGuess)
{
    const uint64_t total = scaled(1000);
    for (const bool in_queue : {false, true}) {
        Remote peer([&](hdc_session *session) {
            std::mt19937_64 random(seed());
            auto due = std::chrono::steady_clock::now();
            for (uint64_t number = 0; number < total; number++) {
                const uint64_t gap_us = random() % 6 ? 400 : random() % 1500;
                std::this_thread::sleep_until(due += std::chrono::microseconds(gap_us));
                sender(session)(number);
            }
            must(try_receive(session, kPatience));
        });
        const OwnedCq cq = open_cq();
        if (in_queue)
            must(hdc_cq_add_session(cq, peer.session, 0));
        for (uint64_t number = 0; number < total; number++) {
            if (in_queue)
                next(cq);
            ASSERT_EQ(receive(peer.session, in_queue ? 0 : kPatience), number);
        }
        must(hdc_send(peer.session, "", 0, 0));
        peer.child.join();
    }
}

} // namespace
} // namespace hdc::test
