// SPDX-License-Identifier: GPL-2.0 OR MIT
#pragma once

#include "base/cpu.hpp"

#include <hdc/hdc.h>
#include <sched.h>

namespace hdc {

// The part of a wait that comes before sleeping. It spins, or yields to a peer on the same core,
// for as long as a sleep and a wake-up would take, but only while that has been paying off.
// Threads may share one: a lost update only spoils a guess.
class Spinner {
public:
    // A spin this short costs little next to a sleep, so it need not have been paying off.
    static constexpr unsigned kLingeringPolls = 64;

    explicit Spinner(hdc_wait_policy policy) : policy_(policy) {}

    bool never_sleeps() const { return policy_ == HDC_WAIT_SPIN; }

    bool may_spin() const { return policy_ != HDC_WAIT_SLEEP; }

    // Ask once for each wait.
    bool worth_trying()
    {
        if (policy_ != HDC_WAIT_ADAPTIVE)
            return never_sleeps();
        const unsigned skips = skips_.load(std::memory_order_relaxed);
        if (skips > 0)
            skips_.store(skips - 1, std::memory_order_relaxed);
        return skips == 0;
    }

    // Says whether `changed` came true in time.
    template <class Changed>
    [[gnu::always_inline]] bool spin(Changed changed, bool same_cpu, Deadline &deadline)
    {
        const bool paid = same_cpu ? yield_until(changed, deadline) : poll_until(changed, deadline);
        const unsigned penalty = penalty_.load(std::memory_order_relaxed);
        if (!paid) {
            skips_.store(penalty, std::memory_order_relaxed);
            penalty_.store(std::min(2 * penalty + 1, kMostSkips), std::memory_order_relaxed);
        } else if (penalty > 0) {
            penalty_.store(penalty / 2, std::memory_order_relaxed);
        }
        return paid;
    }

    // After a sleep that a spin would have saved, spin again soon.
    void note_sleep(int64_t rough_duration_ns)
    {
        if (rough_duration_ns < kSpinLimit)
            skips_.store(skips_.load(std::memory_order_relaxed) / 2, std::memory_order_relaxed);
    }

private:
    static constexpr int64_t kSpinLimit = 60 * kMicrosecond;
    static constexpr unsigned kMostSkips = 255;
    static constexpr int kPollsPerClockRead = 64;

    // A yield this long went to some other process, which keeps the core for a whole time slice.
    static constexpr int64_t kWastedYield = 500 * kMicrosecond;
    static constexpr int64_t kYieldBanFactor = 32;
    static constexpr int64_t kLongestYieldBan = 100 * kMillisecond;

    template <class Changed>
    [[gnu::always_inline]] bool poll_until(Changed changed, Deadline &deadline)
    {
        for (int64_t start = 0;;) {
            for (int polls = 0; polls < kPollsPerClockRead; polls++) {
                if (changed())
                    return true;
                cpu_relax();
            }
            const int64_t now = rough_ns();
            if (start == 0)
                start = now;
            if (now - start > kSpinLimit || deadline.passed())
                return false;
        }
    }

    template <class Changed>
    bool yield_until(Changed changed, Deadline &deadline)
    {
        const int64_t start = rough_ns();
        if (start < no_yield_before_.load(std::memory_order_relaxed) && !never_sleeps())
            return false;
        for (;;) {
            sched_yield();
            const int64_t spent = rough_ns() - start;
            if (spent > kWastedYield)
                no_yield_before_.store(start + std::min(spent * kYieldBanFactor, kLongestYieldBan),
                                       std::memory_order_relaxed);
            if (changed())
                return true;
            if (spent > kSpinLimit || deadline.passed())
                return false;
        }
    }

    const hdc_wait_policy policy_;
    std::atomic<unsigned> skips_ = 0;
    std::atomic<unsigned> penalty_ = 0;
    std::atomic<int64_t> no_yield_before_ = 0;
};

} // namespace hdc
