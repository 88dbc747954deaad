// SPDX-License-Identifier: GPL-2.0 OR MIT
// The waiter and its budget, on this machine's clock and scheduler.
#include "support/harness.hpp"
#include "wait/waiter.hpp"

#include <thread>

namespace hdc::test {
namespace {

// Its next window is always most of a period away, and every sleep lasts for several periods.
struct LateTimers final : Waitable, Forecast {
    static constexpr int64_t kPeriod = 400 * kMicrosecond;

    bool ready() override { return true; }
    Spin spin_kind() override { return Spin::useless; }
    int64_t arm(Deadline &) override { return kNever; }
    Forecast &forecast() override { return *this; }
    bool periodic() const override { return true; }
    void expect() override {}
    void count_polling(int64_t) override {}

    Window next_window(int64_t now) override
    {
        return {now + kPeriod * 9 / 10, now + kPeriod, kPeriod};
    }

    Result<> sleep(Deadline &until) override
    {
        timed_sleeps += until.monotonic_ns() != kNever;
        std::this_thread::sleep_for(std::chrono::nanoseconds(5 * kPeriod));
        return {};
    }

    int timed_sleeps = 0;
};

// Only a timed sleep can show that timers are prompt again.
TEST(Waiter, KeepsSettingTimersHoweverLateTheyHaveBeen)
{
    Waiter waiter(HDC_WAIT_ADAPTIVE);
    LateTimers stream;
    Deadline forever(HDC_FOREVER);
    for (const int64_t start = now_ns(); stream.timed_sleeps < 60;) {
        ASSERT_LT(now_ns() - start, kPatience);
        ASSERT_TRUE(waiter.wait(stream, forever));
    }
}

// The checker never sleeps, so every scheduler soon gives the other thread its turn.
TEST(Budget, AllowsNoWindowOnceOtherWorkHasTakenTheCore)
{
    const int core = sched_getcpu();
    const std::jthread other([&](const std::stop_token &stop) {
        run_on(core);
        while (!stop.stop_requested()) {
        }
    });
    const std::jthread checker([&] {
        run_on(core);
        Budget budget;
        const auto allows_one = [&](int64_t now) { return budget.allows({now, now + kMs, kMs}); };
        const int64_t start = now_ns();
        ASSERT_TRUE(allows_one(start));
        for (int64_t now = start; allows_one(now); now = now_ns()) {
            ASSERT_LT(now - start, kPatience);
            budget.check_for_other_work(now);
        }
        EXPECT_TRUE(allows_one(now_ns() + 5 * kSecond));
    });
}

} // namespace
} // namespace hdc::test
