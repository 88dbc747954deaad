// SPDX-License-Identifier: GPL-2.0 OR MIT
#pragma once

#include "ascend/hal/handles.hpp"
#include "base/cpu.hpp"
#include "base/tls.hpp"

namespace hdc::ascend {

// Where a thread shows which object it has pinned.
struct HazardSlot {
    std::atomic<const void *> pinned;
    bool enrolled;
    HazardSlot *next;
};

HDC_FAST_TLS extern constinit thread_local HazardSlot this_hazard_slot;

// Keeps an object alive for one call, at the cost of two plain stores: a hazard pointer, whose
// fence is the membarrier in await_release(). Pins do not nest.
class Pin {
public:
    [[gnu::always_inline]] explicit Pin(const void *handle) : entry_(entry_of(handle))
    {
        this_hazard_slot.pinned.store(handle, std::memory_order_relaxed);
        compiler_fence();
        held_ = handle && entry_.pinnable.load(std::memory_order_acquire) == handle &&
                this_hazard_slot.enrolled;
    }

    // Pairs with the acquire load in await_release().
    [[gnu::always_inline]] ~Pin()
    {
        this_hazard_slot.pinned.store(nullptr, std::memory_order_release);
    }
    Pin(const Pin &) = delete;
    Pin &operator=(const Pin &) = delete;

    // False if the handle is bad, or allow() has not been called for it and on this thread.
    explicit operator bool() const { return held_; }
    Object &object() const { return *entry_.object; }

    static void allow(const Object &object);

    static bool allowed(const Object &object, const TableLock &)
    {
        return entry_of(object.handle()).pinnable.load(std::memory_order_relaxed) != nullptr;
    }

    // For an object that was allowed() when it retired, once its blocked calls have been woken.
    static void await_release(const Object &object);

private:
    const TableEntry &entry_;
    bool held_;
};

} // namespace hdc::ascend
