// SPDX-License-Identifier: GPL-2.0 OR MIT
#pragma once

#include "wait/predictor.hpp"

#include <sched.h>

namespace hdc {

// Keeps the polling of one waiter's windows to 3.5% of a core, or up to 8% for periods under a
// millisecond, and to nothing while other work wants the core. Threads may share one.
class Budget {
public:
    bool allows(const Window &window) const { return window.opens >= paid_until_; }

    void charge(int64_t now, int64_t spent_ns, int64_t period_ns)
    {
        const int64_t factor = std::clamp<int64_t>(period_ns / (35 * kMicrosecond), 12, 28);
        paid_until_ = std::max<int64_t>(paid_until_, now - kMostSaved) + spent_ns * factor;
    }

    // Yields now and then, just before a sleep, to see whether anybody else is waiting to run.
    // Finding out can cost a time slice, so it is asked ever more seldom while the answer is yes.
    void check_for_other_work(int64_t now)
    {
        if (now < next_check_)
            return;
        sched_yield();
        const int64_t lost = now_ns() - now;
        ban_factor_ = lost > kLongestIdleYield ? std::min(2 * ban_factor_, 65536) : kLeastBanFactor;
        if (lost > kLongestIdleYield)
            paid_until_ = now + std::min(lost * ban_factor_, kLongestBan);
        next_check_ = now + kCheckInterval;
    }

private:
    static constexpr int64_t kMostSaved = 100 * kMillisecond;
    static constexpr int64_t kCheckInterval = 16 * kMillisecond;
    static constexpr int64_t kLongestIdleYield = 10 * kMicrosecond;
    static constexpr int64_t kLongestBan = 2 * kSecond;
    static constexpr int kLeastBanFactor = 16;

    Relaxed<int64_t> paid_until_{0};
    Relaxed<int64_t> next_check_{0};
    Relaxed<int> ban_factor_{kLeastBanFactor};
};

} // namespace hdc
