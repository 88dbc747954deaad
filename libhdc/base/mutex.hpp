// SPDX-License-Identifier: GPL-2.0 OR MIT
#pragma once

#include "base/deadline.hpp"
#include "base/race_detector.hpp"
#include "base/thread_registry.hpp"

#include <mutex>

namespace hdc {

// A mutex whose holder inherits the priority of those who wait, so that a real-time thread is not
// held up by whatever has preempted an ordinary one. Waiting for it is no cancellation point.
class Mutex {
public:
    void lock()
    {
        Deadline never(-1);
        lock_until(never);
    }

    bool lock_until(Deadline &deadline)
    {
        locks_held++;
        const bool locked = try_lock() || lock_contended(deadline);
        locks_held -= !locked;
        race_detector::synchronize();
        return locked;
    }

    void unlock()
    {
        race_detector::synchronize();
        release();
        locks_held--;
    }

    // Undoes assign_to(). It does nothing unless this thread is the holder.
    void release();

    // Makes another thread the holder, or with 0 nobody. No thread may be waiting.
    void assign_to(uint32_t thread_id) { word_.store(thread_id, std::memory_order_release); }
    [[gnu::always_inline]] bool held() const { return word_.load(std::memory_order_relaxed); }

private:
    bool try_lock()
    {
        uint32_t none = 0;
        return word_.compare_exchange_strong(none, this_thread_id(), std::memory_order_acquire);
    }

    bool lock_contended(Deadline &deadline);

    std::atomic<uint32_t> word_ = 0; // a PI futex: the holder's thread id, and the kernel's flags
};

} // namespace hdc
