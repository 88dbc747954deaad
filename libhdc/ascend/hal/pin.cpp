// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "ascend/hal/pin.hpp"

#include "base/membarrier.hpp"

#include <pthread.h>

namespace hdc::ascend {
namespace {

HazardSlot *perches; // under the TableLock
pthread_key_t perch_key;

void withdraw(void *)
{
    const TableLock lock;
    for (HazardSlot **link = &perches; *link; link = &(*link)->next) {
        if (*link == &this_hazard_slot) {
            *link = this_hazard_slot.next;
            break;
        }
    }
    this_hazard_slot.enrolled = false;
}

void forget_perches()
{
    perches = nullptr;
    this_hazard_slot.enrolled = false;
}

const bool ready = pthread_key_create(&perch_key, withdraw) == 0 &&
                   pthread_atfork(nullptr, nullptr, forget_perches) == 0;

bool pinned_by_anyone(const void *handle)
{
    const TableLock lock;
    for (const HazardSlot *perch = perches; perch; perch = perch->next)
        if (perch->pinned.load(std::memory_order_acquire) == handle)
            return true;
    return false;
}

} // namespace

constinit thread_local HazardSlot this_hazard_slot{};

void Pin::allow(const Object &object)
{
    if (!ready || !membarrier::available() ||
        pthread_setspecific(perch_key, &this_hazard_slot) != 0)
        return;
    const TableLock lock;
    if (!std::exchange(this_hazard_slot.enrolled, true))
        this_hazard_slot.next = std::exchange(perches, &this_hazard_slot);
    if (!object.retired())
        entry_of(object.handle()).pinnable.store(object.handle(), std::memory_order_release);
}

void Pin::await_release(const Object &object)
{
    // After this, either a caller sees that the handle is retired or we see its pin.
    membarrier::across_threads();
    const timespec nap = to_timespec(20 * kMicrosecond);
    while (pinned_by_anyone(object.handle()))
        nanosleep(&nap, nullptr);
}

} // namespace hdc::ascend
