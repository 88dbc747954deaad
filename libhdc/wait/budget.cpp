// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "wait/budget.hpp"

#include <sched.h>
#include <sys/resource.h>

namespace hdc {
namespace {

// Each microsecond of polling has to be followed by this many without.
constexpr int64_t kLeastPrice = 14;
constexpr int64_t kFullPrice = 33; // from a period of a millisecond on
constexpr int64_t kMostSaved = 100 * kMillisecond;

constexpr int64_t kCheckInterval = 4 * kMillisecond;
constexpr int64_t kShortestBan = 256 * kMillisecond;
constexpr int64_t kLongestBan = 4 * kSecond;

long preemptions()
{
    rusage usage{};
    getrusage(RUSAGE_THREAD, &usage);
    return usage.ru_nivcsw;
}

} // namespace

void Budget::charge(const Window &window, int64_t now, int64_t spent_ns)
{
    const int64_t price =
        std::clamp(kFullPrice * window.period / kMillisecond, kLeastPrice, kFullPrice);
    paid_until_ = std::max<int64_t>(paid_until_, now - kMostSaved) + spent_ns * price;
    begun_closes_ = window.closes;
}

// A yield switches threads only if another is waiting for this core. One such yield is chance, and
// two among eight are not. Asking can cost a time slice, so bans grow while the answer stays yes.
void Budget::check_for_other_work(int64_t now)
{
    if (now < next_check_)
        return;
    const long before = preemptions();
    sched_yield();
    const bool contended = preemptions() != before;
    const uint8_t earlier = contended_;
    contended_ = static_cast<uint8_t>(earlier << 1 | contended);
    next_check_ = contended || earlier ? now : now + kCheckInterval;
    if (contended && earlier) {
        last_ban_ = std::clamp(4 * last_ban_, kShortestBan, kLongestBan);
        paid_until_ = now + last_ban_;
    } else if (!earlier) {
        last_ban_ = last_ban_ - last_ban_ / 32;
    }
}

} // namespace hdc
