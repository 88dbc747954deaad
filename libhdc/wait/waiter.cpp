// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "wait/waiter.hpp"

namespace hdc {

namespace {

// A long window is polled in slices, with a return to the caller after each. That brings the code
// which takes the message back into the caches, and saves 2 of 5 µs at a period of 33 ms.
constexpr int64_t kLongestSlice = 50 * kMicrosecond;

constexpr int64_t kAllowanceStep = 3 * kMicrosecond;

} // namespace

Result<> Waiter::wait_longer(Waitable &waitable, Spin kind, bool may_spin, Deadline &deadline)
{
    if (policy() == HDC_WAIT_SPIN)
        return {};
    const bool adaptive = policy() == HDC_WAIT_ADAPTIVE;
    Forecast &forecast = waitable.forecast();
    int64_t now = now_ns();

    // Polling would keep a peer on this core from sending.
    Window window = adaptive && kind != Spin::yield ? forecast.next_window(now) : Window{};
    if (window && budget_.allows(window))
        forecast.expect();
    else
        window = {};
    const int64_t timer = window ? window.opens - timer_lead_ns(window) : kNever;

    if (now < timer) {
        if (may_spin && spinner_.spin([&] { return waitable.ready(); }, kind, 0, deadline)) {
            waitable.found_awake(now_ns());
            return {};
        }
        if (window)
            budget_.check_for_other_work(now);
        const int64_t limit = waitable.arm(deadline);
        if (limit == kAtOnce) {
            if (forecast.periodic())
                waitable.found_awake(now_ns());
            return {};
        }
        Deadline until = Deadline::at(std::min({limit, timer, deadline.monotonic_ns()}));
        HDC_TRY(waitable.sleep(until));
        const int64_t started = std::exchange(now, now_ns());
        const bool found = waitable.ready();
        if (now >= timer)
            note_timer(now - timer, found);
        if (found) {
            spinner_.note_sleep(now - started);
            if (adaptive)
                waitable.found_asleep(now);
            return {};
        }
    }
    if (now >= timer)
        poll(waitable, window, now, deadline);
    return {};
}

void Waiter::poll(Waitable &waitable, const Window &window, int64_t start, Deadline &deadline)
{
    const int64_t last = std::min(window.closes, deadline.monotonic_ns());
    const int64_t end = std::min(last, start + kLongestSlice);
    waitable.forecast().start_polling(window, start);
    int64_t now = start;
    bool found;
    while (!(found = waitable.ready()) && (now = now_ns()) < end)
        cpu_relax();
    waitable.forecast().count_polling(now - start);
    // Following a burst is ordinary spinning, which has paid off.
    if (!found || !window.within_burst)
        budget_.charge(window, now, now - start);
    if (found)
        waitable.found_awake(now);
    else if (now < last) // the sender, or whoever feeds it, may be waiting for this core
        sched_yield();
}

// The allowance settles where one timer in 16 is too late for its message.
void Waiter::note_timer(int64_t lateness_ns, bool too_late)
{
    // One long preemption must not make every later timer early.
    const int64_t mean = mean_lateness_;
    mean_lateness_ = mean + std::min(lateness_ns - mean, mean / 4 + kAllowanceStep) / 8;
    const int64_t change = too_late ? kAllowanceStep : -kAllowanceStep / 15;
    allowance_ = std::clamp<int64_t>(allowance_ + change, 0, mean / 2);
}

} // namespace hdc
