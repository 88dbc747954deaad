// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "wait/waiter.hpp"

#include <cstdlib>

namespace hdc {

Result<> Waiter::wait_longer(Waitable &waitable, Spin kind, bool may_spin, Deadline &deadline)
{
    if (policy() == HDC_WAIT_SPIN)
        return {};
    // Polling would keep a peer on this core from sending.
    const bool may_anticipate = policy() == HDC_WAIT_ADAPTIVE && kind != Spin::yield;
    bool found = false;
    int64_t now = now_ns();
    while (!found && now < deadline.monotonic_ns()) {
        Window window = may_anticipate ? waitable.next_window(now) : Window{};
        if (!window.source || !budget_.allows(window))
            window = {};
        else
            window.source->expect();
        const int64_t timer = window.source ? window.opens - timer_lead_ns() : kNever;
        if (now >= timer) {
            found = poll(waitable, window, now, deadline);
            may_spin = false;
            continue;
        }
        if (std::exchange(may_spin, false)) {
            found = spinner_.spin([&] { return waitable.ready(); }, kind, 0, deadline);
            now = now_ns();
            continue;
        }
        if (window.source)
            budget_.check_for_other_work(now);

        const int64_t limit = waitable.arm(deadline);
        found = limit == kAtOnce;
        if (found)
            break;
        Deadline until = Deadline::at(std::min({limit, timer, deadline.monotonic_ns()}));
        HDC_TRY(waitable.sleep(until));
        const int64_t slept_at = std::exchange(now, now_ns());
        if (now >= timer)
            note_timer_lateness(now - timer);
        else
            spinner_.note_sleep(now - slept_at);
        if (waitable.ready()) {
            if (policy() == HDC_WAIT_ADAPTIVE)
                waitable.found_asleep(now);
            return {};
        }
        if (now < timer)
            return {};
    }
    if (found && waitable.periodic())
        waitable.found_awake(now);
    return {};
}

bool Waiter::poll(Waitable &waitable, const Window &window, int64_t &now, Deadline &deadline)
{
    const int64_t start = now;
    const int64_t end = std::min(window.closes, deadline.monotonic_ns());
    waitable.open_window(window, now);
    bool found;
    while (!(found = waitable.ready()) && (now = now_ns()) < end)
        cpu_relax();
    window.source->count_polling(now - start);
    // Following a burst is ordinary spinning, which has paid off.
    if (!found || !window.within_burst)
        budget_.charge(now, now - start, window.source->period_ns());
    return found;
}

// One long preemption must not make every later timer early.
void Waiter::note_timer_lateness(int64_t lateness_ns)
{
    const int64_t deviation = lateness_deviation_;
    const int64_t error = std::min(lateness_ns - mean_lateness_, 4 * deviation + 4 * kMicrosecond);
    mean_lateness_ = mean_lateness_ + error / 8;
    lateness_deviation_ = deviation + (std::abs(error) - deviation) / 8;
}

} // namespace hdc
