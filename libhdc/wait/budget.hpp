// SPDX-License-Identifier: GPL-2.0 OR MIT
#pragma once

#include "base/relaxed.hpp"
#include "wait/forecast.hpp"

namespace hdc {

// Keeps one waiter's polling in windows to 3% of a core, or up to 7% for periods under a
// millisecond, and stops it while other work wants the core. Threads may share one.
class Budget {
public:
    // A window that has begun may be finished.
    bool allows(const Window &window) const
    {
        return window.opens >= paid_until_ || window.closes == begun_closes_;
    }

    void charge(const Window &window, int64_t now, int64_t spent_ns);

    // Call before sleeping towards a window.
    void check_for_other_work(int64_t now);

private:
    Relaxed<int64_t> paid_until_{0};
    Relaxed<int64_t> begun_closes_{0};
    Relaxed<int64_t> next_check_{0};
    Relaxed<int64_t> last_ban_{0};
    Relaxed<uint8_t> contended_{0}; // a bit for each of the latest checks
};

} // namespace hdc
