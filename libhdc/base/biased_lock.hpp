// SPDX-License-Identifier: GPL-2.0 OR MIT
#pragma once

#include "base/cpu.hpp"
#include "base/fork.hpp"
#include "base/tls.hpp"

#include <mutex>

namespace hdc {

// A thread holds at most one gate of each level, and takes them in this order.
enum class LockLevel { outer, middle, inner };

// Where a thread shows which gates it is inside without their mutex. Seats are reused and never
// freed, so a gate may point to that of a thread which has gone.
struct alignas(kFalseSharingRange) ThreadRecord {
    std::atomic<const void *> inside[3];
    ThreadRecord *next_free;
};

HDC_FAST_TLS extern constinit thread_local ThreadRecord *this_thread_record;

// The part of a gate that does not depend on its level.
class LockBias {
protected:
    void lock_and_revoke(LockLevel level);

    std::atomic<const ThreadRecord *> owner_ = nullptr;
    std::mutex mutex_;

private:
    void revoke(LockLevel level);
    void consider_bias();

    const ThreadRecord *last_ = nullptr;
    unsigned streak_ = 0;
    unsigned streak_needed_ = 64;
};

// A lock that costs a regular user two plain stores. It becomes biased to a thread that takes it
// many times in a row; any other thread takes the bias back with a membarrier. A forked child owns
// no gate, and must check the Origin of an object before it locks one.
template <LockLevel level>
class BiasedLock : LockBias {
public:
    // Gets in only if the gate is biased to this thread.
    class FastGuard {
    public:
        [[gnu::always_inline]] explicit FastGuard(const BiasedLock &gate)
        {
            const ThreadRecord *seat = mark(static_cast<const LockBias *>(&gate));
            // The membarrier in revoke() makes this a full fence when it matters.
            compiler_fence();
            entered_ = gate.owner_.load(std::memory_order_relaxed) == seat;
            compiler_fence();
        }

        [[gnu::always_inline]] ~FastGuard() { mark(nullptr); }
        FastGuard(const FastGuard &) = delete;
        FastGuard &operator=(const FastGuard &) = delete;

        explicit operator bool() const { return entered_; }

    private:
        friend BiasedLock;

        // Pairs with the acquire load in revoke().
        [[gnu::always_inline]] static ThreadRecord *mark(const void *gate)
        {
            ThreadRecord *seat = this_thread_record;
            seat->inside[static_cast<int>(level)].store(gate, std::memory_order_release);
            return seat;
        }

        bool entered_;
    };

    class Lock {
    public:
        [[gnu::always_inline]] explicit Lock(BiasedLock &gate) : lock_(gate), fast_(gate)
        {
            if (!fast_) [[unlikely]] {
                FastGuard::mark(nullptr);
                gate.lock_and_revoke(level);
            }
        }

        [[gnu::always_inline]] ~Lock()
        {
            if (!fast_) [[unlikely]]
                lock_.mutex_.unlock();
        }

    private:
        BiasedLock &lock_;
        FastGuard fast_;
    };
};

} // namespace hdc
