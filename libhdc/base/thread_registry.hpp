// SPDX-License-Identifier: GPL-2.0 OR MIT
#pragma once

#include "base/cpu.hpp"
#include "base/tls.hpp"

// Lets a thread show others what it is using with plain stores, in the manner of hazard pointers.
// Whoever reads those must issue a membarrier first.
namespace hdc {

// Records are reused and never freed, so a pointer to one may outlive its thread.
struct alignas(kFalseSharingRange) ThreadRecord {
    static constexpr size_t kHazardSlots = 4;

    std::atomic<const void *> hazards[kHazardSlots];
    std::atomic<uint32_t> thread_id; // 0 while it is free
    ThreadRecord *next;
};

// All threads that have not registered write to this record, and nobody reads it.
extern constinit ThreadRecord unregistered_threads;

// After a fork, the child's thread is unregistered.
HDC_FAST_TLS extern constinit thread_local ThreadRecord *this_thread_record;

// Gives this thread a record of its own until it exits, if there is memory for one.
void register_this_thread();

bool any_thread_uses(const void *object, size_t hazard_slot);

// How many locks this thread holds or waits for, apart from those in its hazard slots.
HDC_FAST_TLS extern constinit thread_local unsigned locks_held;

// Counts a lock for as long as it lives, which may be that of malloc(). A compiler assumes that
// malloc() reads no variable of ours, hence the fences.
struct HoldingLock {
    HoldingLock()
    {
        locks_held++;
        compiler_fence();
    }

    HoldingLock(const HoldingLock &) : HoldingLock() {}
    HoldingLock &operator=(const HoldingLock &) = default;

    ~HoldingLock()
    {
        compiler_fence();
        locks_held--;
    }
};

// At the start of a call, this means that a signal handler has interrupted another call.
bool this_thread_holds_a_lock();

// gettid() without the system call.
uint32_t this_thread_id();

} // namespace hdc
