// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "base/biased_lock.hpp"

#include "base/membarrier.hpp"
#include "base/sleep.hpp"

namespace hdc {
namespace {

constexpr unsigned kLongestStreakNeeded = 16384;

// Longer than a holder needs, unless it is stuck or copies a hundred megabytes.
constexpr int64_t kHoldersAllowance = 10 * kMillisecond;

} // namespace

void BiasedLock::hand_over() noexcept
{
    handover_.release();
}

bool BiasedLock::lock_unbiased(Deadline *deadline)
{
    leave(level_);
    Deadline own(deadline ? kHoldersAllowance : -1);
    Deadline &limit = deadline && !deadline->immediate() ? *deadline : own;
    if (!mutex_.lock_until(limit))
        return false;
    revoke();
    if (revoked_ && !await_revoked_owner(limit)) {
        mutex_.unlock();
        return false;
    }
    consider_bias();
    return true;
}

void BiasedLock::revoke()
{
    const ThreadRecord *owner = owner_.load(std::memory_order_relaxed);
    if (!owner)
        return;
    revoked_ = owner;
    // In this order, an owner that has handed over cannot get in again.
    owner_.store(nullptr, std::memory_order_relaxed);
    handover_.assign_to(owner->thread_id.load(std::memory_order_relaxed));
    // After this, either we see the owner outside, or it sees both stores when it leaves.
    membarrier::across_threads();
    streak_ = 0;
    streak_needed_ = std::min(2 * streak_needed_, kLongestStreakNeeded);
}

bool BiasedLock::await_revoked_owner(Deadline &deadline)
{
    while (revoked_->hazards[std::to_underlying(level_)].load(std::memory_order_acquire) == this) {
        if (deadline.passed())
            return false;
        // Limited, since the record may have passed to another thread after its id was read.
        Deadline soon(std::min(deadline.remaining_ns(), kHoldersAllowance));
        if (!handover_.held())
            nap(kMicrosecond);
        else if (handover_.lock_until(soon))
            handover_.unlock();
    }
    revoked_ = nullptr;
    handover_.assign_to(0);
    return true;
}

void BiasedLock::consider_bias()
{
    streak_ = last_ == this_thread_record ? streak_ + 1 : 0;
    last_ = this_thread_record;
    if (streak_ < streak_needed_ || !membarrier::available())
        return;
    // Unregistered threads cannot be told apart, so their streak starts again after registering.
    if (this_thread_record == &unregistered_threads)
        register_this_thread();
    else
        owner_.store(this_thread_record, std::memory_order_relaxed);
}

} // namespace hdc
