// SPDX-License-Identifier: GPL-2.0 OR MIT
#pragma once

#include "base/mutex.hpp"

namespace hdc {

// A thread holds at most one lock of each level, and takes them in this order.
enum class LockLevel : uint32_t { queue, pattern, nested_queue, direction };

// A lock that costs its usual thread two plain stores. It becomes biased to a thread that takes it
// many times in a row; any other thread revokes the bias with a membarrier. In a forked child no
// FastGuard gets in, and an object's Origin must be checked before a Guard is taken.
class BiasedLock {
public:
    explicit BiasedLock(LockLevel level) : level_(level) {}

    // Gets in only if the lock is biased to this thread. It repeats the level as a constant.
    template <LockLevel level>
    class FastGuard {
    public:
        [[gnu::always_inline]] explicit FastGuard(BiasedLock &lock)
            : lock_(lock), entered_(lock.enter(level))
        {
        }

        [[gnu::always_inline]] ~FastGuard() { lock_.leave(level); }
        FastGuard(const FastGuard &) = delete;
        FastGuard &operator=(const FastGuard &) = delete;

        explicit operator bool() const { return entered_; }

    private:
        BiasedLock &lock_;
        mutable bool entered_; // GCC keeps a wholly const object out of registers
    };

    class Guard {
    public:
        // With a deadline it can fail. A call that may not wait still allows the holder 10 ms.
        [[gnu::always_inline]] explicit Guard(BiasedLock &lock, Deadline *deadline = nullptr)
            : lock_(lock), biased_(lock.enter(lock.level_)),
              held_(biased_ || lock.lock_unbiased(deadline))
        {
        }

        [[gnu::always_inline]] ~Guard()
        {
            if (biased_) [[likely]]
                lock_.leave(lock_.level_);
            else if (held_)
                lock_.mutex_.unlock();
        }

        Guard(const Guard &) = delete;
        Guard &operator=(const Guard &) = delete;

        explicit operator bool() const { return held_; }

    private:
        BiasedLock &lock_;
        const bool biased_;
        mutable bool held_; // as in FastGuard
    };

private:
    // In both, the membarrier in revoke() makes the compiler fence a full one when it matters.
    [[gnu::always_inline]] bool enter(LockLevel level)
    {
        ThreadRecord *record = this_thread_record;
        record->hazards[std::to_underlying(level)].store(this, std::memory_order_relaxed);
        compiler_fence();
        const bool biased = owner_.load(std::memory_order_relaxed) == record;
        compiler_fence();
        return biased;
    }

    [[gnu::always_inline]] void leave(LockLevel level)
    {
        // Pairs with the acquire load in await_revoked_owner().
        this_thread_record->hazards[std::to_underlying(level)].store(nullptr,
                                                                     std::memory_order_release);
        compiler_fence();
        if (handover_.held()) [[unlikely]]
            hand_over();
    }

    [[gnu::cold]] void hand_over() noexcept;
    bool lock_unbiased(Deadline *deadline);
    void revoke();
    bool await_revoked_owner(Deadline &deadline);
    void consider_bias();

    std::atomic<const ThreadRecord *> owner_ = nullptr;
    const LockLevel level_;
    Mutex handover_; // a revoker waits on this in the owner's name, to lend it its priority

    Mutex mutex_; // guards the rest
    unsigned streak_ = 0;
    unsigned streak_needed_ = 8;
    const ThreadRecord *last_ = nullptr;
    const ThreadRecord *revoked_ = nullptr; // until it is known to have left
};

using Guard = BiasedLock::Guard;

} // namespace hdc
