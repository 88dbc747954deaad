// SPDX-License-Identifier: GPL-2.0 OR MIT
// The biased lock and the doorbell's handshake.
#include "base/biased_lock.hpp"
#include "session/doorbell.hpp"
#include "support/harness.hpp"

#include <thread>

namespace hdc::test {
namespace {

struct InnerLock : BiasedLock {
    InnerLock() : BiasedLock(LockLevel::direction) {}
};

bool is_biased_to_this_thread(InnerLock &lock)
{
    return static_cast<bool>(BiasedLock::FastGuard<LockLevel::direction>(lock));
}

void earn_bias(InnerLock &lock)
{
    for (int turn = 0; turn < 100'000 && !is_biased_to_this_thread(lock); turn++)
        const Guard guard(lock);
    ASSERT_TRUE(is_biased_to_this_thread(lock));
}

class WithMembarrier : public testing::Test {
protected:
    void SetUp() override
    {
        if (!membarrier::available())
            GTEST_SKIP() << "needs membarrier";
    }
};

using BiasedLocks = WithMembarrier;

TEST_F(BiasedLocks, PassesFromThreadToThread)
{
    InnerLock lock;
    EXPECT_FALSE(is_biased_to_this_thread(lock));
    earn_bias(lock);
    std::thread([&] {
        EXPECT_FALSE(is_biased_to_this_thread(lock));
        earn_bias(lock);
    }).join();
    EXPECT_FALSE(is_biased_to_this_thread(lock));
    earn_bias(lock);
}

TEST_F(BiasedLocks, KeepsAThreadOutWhileItsOwnerIsInside)
{
    InnerLock lock;
    earn_bias(lock);
    std::atomic<pid_t> task = 0;
    std::atomic<bool> entered = false;
    std::thread intruder;
    {
        const Guard guard(lock);
        intruder = std::thread([&] {
            task = gettid();
            const Guard second(lock);
            entered = true;
        });
        EXPECT_TRUE(eventually([&] { return entered || (task && asleep(task)); }));
        EXPECT_FALSE(entered);
    }
    intruder.join();
    EXPECT_TRUE(entered);
}

TEST_F(BiasedLocks, ExcludesThreadsThatRaceForTheBias)
{
    // Fresh locks, since one that has often changed hands is slow to take a bias again.
    for (size_t round = scaled(200); round > 0; round--) {
        InnerLock lock;
        BiasedLock outer(LockLevel::queue);
        uint64_t counter = 0;
        const auto count = [&] {
            for (int turn = 0; turn < 3000; turn++) {
                const Guard guard(lock);
                counter++;
            }
        };
        std::thread rival(count);
        {
            const Guard guard(outer);
            count();
        }
        rival.join();
        ASSERT_EQ(counter, 6000U);
    }
}

TEST_F(BiasedLocks, TurnsAForkedChildAway)
{
    InnerLock lock;
    earn_bias(lock);
    Child([&] {
        InnerLock own;
        earn_bias(own);
        EXPECT_FALSE(is_biased_to_this_thread(lock));
    }).join();
}

constexpr uint32_t kDescriptor = doorbell::bit(Bell::descriptor), kRoom = doorbell::bit(Bell::room);

class Doorbell : public WithMembarrier {
protected:
    uint32_t make_progress() { return waker_.attention() ? waker_.answer() : 0; }

    void get_busy()
    {
        for (int turn = 0; turn < 5000; turn++) {
            make_progress();
            sleeper_.note_progress(++messages_);
        }
    }

    std::atomic<uint32_t> request_ = 0;
    std::atomic<uint32_t> answer_ = 0;
    doorbell::Waker waker_{request_, answer_, kDescriptor};
    doorbell::Sleeper sleeper_{request_, answer_, kDescriptor};
    uint64_t messages_ = 0;
};

TEST_F(Doorbell, RingsOnceForEachArming)
{
    EXPECT_EQ(make_progress(), kDescriptor);
    for (int round = 0; round < 3; round++) {
        EXPECT_EQ(make_progress(), 0U);
        sleeper_.arm(Bell::room, 0);
        sleeper_.arm(Bell::room, 0);
        EXPECT_EQ(make_progress(), kRoom);
        sleeper_.arm(Bell::room, 0);
        sleeper_.arm(Bell::descriptor, 0);
        EXPECT_EQ(make_progress(), kRoom | kDescriptor);
    }
}

TEST_F(Doorbell, DropsTheFenceOnlyWhileTheSleeperIsBusy)
{
    get_busy();
    EXPECT_EQ(waker_.attention(), 0U);
    sleeper_.arm(Bell::descriptor, messages_);
    EXPECT_EQ(make_progress(), kDescriptor);
    sleeper_.note_progress(++messages_);
    EXPECT_EQ(waker_.attention(), doorbell::kUnfenced);
    get_busy();
    sleeper_.close();
    EXPECT_EQ(waker_.attention(), doorbell::kClosed);
}

// A membarrier can miss the waker, so a sleeper that has relied on one must not sleep for good.
TEST_F(Doorbell, LimitsEverySleepForAWhileAfterAMembarrier)
{
    EXPECT_EQ(sleeper_.arm(Bell::descriptor, 0), kNever);
    get_busy();
    const int64_t before = now_ns();
    const int64_t limit = sleeper_.arm(Bell::descriptor, messages_);
    EXPECT_GT(limit, before);
    EXPECT_LT(limit, now_ns() + 100 * kMs);
    int64_t again;
    while ((again = sleeper_.arm(Bell::descriptor, messages_)) == limit)
        usleep(1000);
    EXPECT_EQ(again, kNever);
    EXPECT_GE(now_ns(), limit);
}

TEST_F(Doorbell, KeepsTheFenceOfAWakerThatHasNotOfferedToDropIt)
{
    sleeper_.note_progress(1'000'000);
    EXPECT_TRUE(waker_.attention() & doorbell::kUnfenced);
}

// Two threads start each round together. Either the sleeper sees the progress or the waker rings.
TEST_F(Doorbell, NeverLetsRacingThreadsMissEachOther)
{
    get_busy();
    const uint64_t rounds = scaled(5000);
    std::atomic<uint64_t> started = 0, progress = 0, finished = 0, rings = 0;
    const auto await = [](const std::atomic<uint64_t> &step, uint64_t round) {
        for (int spins = 0; step.load(std::memory_order_acquire) < round; spins++)
            if (spins > 2000)
                usleep(1);
    };
    const std::jthread waker([&] {
        for (uint64_t round = 1; round <= rounds; round++) {
            await(started, round);
            progress.store(round, std::memory_order_release);
            rings += make_progress() != 0;
            finished = round;
        }
    });
    uint64_t missed = 0;
    for (uint64_t round = 1; round <= rounds; round++) {
        const uint64_t mark = rings;
        if (round % 8 == 0)
            sleeper_.note_progress(messages_ += 1'000'000);
        started = round;
        for (uint64_t delay = round % 23; delay > 0; delay--)
            cpu_relax();
        sleeper_.arm(Bell::descriptor, messages_);
        const bool seen = progress.load(std::memory_order_acquire) == round;
        await(finished, round);
        missed += !seen && rings == mark;
    }
    EXPECT_EQ(missed, 0U);
}

} // namespace
} // namespace hdc::test
