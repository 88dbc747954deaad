// SPDX-License-Identifier: GPL-2.0 OR MIT
// The budget's check for other work, on this machine's scheduler.
#include "support/harness.hpp"
#include "wait/budget.hpp"

#include <thread>

namespace hdc::test {
namespace {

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
