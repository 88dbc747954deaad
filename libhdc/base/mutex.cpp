// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "base/mutex.hpp"

#include "base/sleep.hpp"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

namespace hdc {
namespace {

constexpr int kTriesBeforeNap = 3;
constexpr int64_t kNap = 20 * kMicrosecond;

} // namespace

// The kernel hands a PI futex to a sleeping waiter, and then everybody waits for that to wake. So
// it is the last resort, for a holder that has been preempted or has long work.
bool Mutex::lock_contended(Deadline &deadline)
{
    // A signal handler has called exit(), so the call that it interrupted will never unlock.
    if ((word_.load(std::memory_order_relaxed) & FUTEX_TID_MASK) == this_thread_id())
        return true;
    for (int tries = 0; tries < kTriesBeforeNap; tries++) {
        relax_for(kMicrosecond);
        if (try_lock())
            return true;
    }
    while (!deadline.passed()) {
        nap(kNap);
        const timespec limit = to_timespec(deadline.monotonic_ns());
        if (try_lock() ||
            syscall(SYS_futex, &word_, FUTEX_LOCK_PI2 | FUTEX_PRIVATE_FLAG, 0, &limit) == 0)
            return word_.load(std::memory_order_acquire); // pairs with those in release()
    }
    return false;
}

void Mutex::release()
{
    uint32_t seen = this_thread_id();
    if (word_.compare_exchange_strong(seen, 0, std::memory_order_acq_rel) ||
        (seen & FUTEX_TID_MASK) != this_thread_id())
        return;
    word_.fetch_or(0, std::memory_order_release);
    syscall(SYS_futex, &word_, FUTEX_UNLOCK_PI | FUTEX_PRIVATE_FLAG);
}

} // namespace hdc
