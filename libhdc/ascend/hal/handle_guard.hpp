// SPDX-License-Identifier: GPL-2.0 OR MIT
#pragma once

#include "ascend/hal/handles.hpp"
#include "base/thread_registry.hpp"

namespace hdc::ascend {

// Keeps an object alive for one call, at the cost of two plain stores: a hazard pointer, whose
// fence is the membarrier in await_release(). Guards do not nest.
class HandleGuard {
public:
    [[gnu::always_inline]] explicit HandleGuard(const void *handle) : entry_(entry_of(handle))
    {
        ThreadRecord *record = this_thread_record;
        record->hazards[kHazardSlot].store(handle, std::memory_order_relaxed);
        compiler_fence();
        held_ = handle && entry_.guardable.load(std::memory_order_acquire) == handle &&
                record != &unregistered_threads;
    }

    // Pairs with the acquire load in any_thread_uses().
    [[gnu::always_inline]] ~HandleGuard()
    {
        this_thread_record->hazards[kHazardSlot].store(nullptr, std::memory_order_release);
    }

    HandleGuard(const HandleGuard &) = delete;
    HandleGuard &operator=(const HandleGuard &) = delete;

    // False if the handle is bad, or allow() has not been called for it and on this thread.
    explicit operator bool() const { return held_; }
    Object &object() const { return *entry_.object; }

    static void allow(const Object &object);

    static bool allowed(const Object &object, const TableLock &)
    {
        return entry_of(object.handle()).guardable.load(std::memory_order_relaxed) != nullptr;
    }

    // For an object that was allowed() when it retired, once its blocked calls have been woken.
    static void await_release(const Object &object);

private:
    // This library has its own copy of the registry, in which no lock has this level.
    static constexpr auto kHazardSlot = ThreadRecord::kHazardSlots - 1;

    const TableEntry &entry_;
    bool held_;
};

} // namespace hdc::ascend
