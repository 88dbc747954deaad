// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "ascend/hal/handle_guard.hpp"

#include "base/membarrier.hpp"
#include "base/sleep.hpp"

namespace hdc::ascend {

void HandleGuard::allow(const Object &object)
{
    if (!membarrier::available())
        return;
    register_this_thread();
    const TableLock lock;
    if (!object.retired())
        entry_of(object.handle()).guardable.store(object.handle(), std::memory_order_release);
}

void HandleGuard::await_release(const Object &object)
{
    // After this, either a caller sees that the handle is retired or we see its guard.
    membarrier::across_threads();
    while (any_thread_uses(object.handle(), kHazardSlot))
        nap(20 * kMicrosecond);
}

} // namespace hdc::ascend
