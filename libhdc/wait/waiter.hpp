// SPDX-License-Identifier: GPL-2.0 OR MIT
#pragma once

#include "wait/budget.hpp"
#include "wait/waitable.hpp"

#include <pthread.h>

namespace hdc {

// The library's one way to wait: spin or yield while that has been paying off, arm, look again, and
// sleep. If messages come on a clock, it sleeps only until just before the next, and then polls.
// It keeps what the waits on one handle have learnt, and threads may share it.
class Waiter {
public:
    explicit Waiter(hdc_wait_policy policy) : spinner_(policy) {}

    hdc_wait_policy policy() const { return spinner_.policy(); }

    // Returns when the call should try again, which may be in vain or past its deadline. Fails only
    // with EINTR. It is a cancellation point. The template lets the spin inline `ready()`.
    template <class Kind>
    [[gnu::always_inline]] Result<> wait(Kind &waitable, Deadline &deadline,
                                         int64_t hold_off_ns = 0)
    {
        pthread_testcancel();
        const Spin kind = waitable.spin_kind();
        const bool periodic = waitable.forecast().periodic();
        const auto ready = [&]() __attribute__((always_inline)) { return waitable.ready(); };
        if (!periodic && spinner_.spin(ready, kind, hold_off_ns, deadline)) [[likely]]
            return {};
        return wait_longer(waitable, kind, periodic, deadline);
    }

private:
    Result<> wait_longer(Waitable &waitable, Spin kind, bool may_spin, Deadline &deadline);
    void poll(Waitable &waitable, const Window &window, int64_t start, Deadline &deadline);
    void note_timer(int64_t lateness_ns, bool too_late);

    // How long before a window its timer must be set for. The limit leaves room for a timed sleep,
    // without which the lateness would never be measured again.
    int64_t timer_lead_ns(const Window &window) const
    {
        return std::min(mean_lateness_ + allowance_, window.period / 2);
    }

    Spinner spinner_;
    Budget budget_;

    // Of timed sleeps. This includes the thread's timer slack, which is not ours to change.
    Relaxed<int64_t> mean_lateness_{70 * kMicrosecond};
    Relaxed<int64_t> allowance_{4 * kMicrosecond}; // for timers that are later than that
};

} // namespace hdc
