// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "ascend/hal/handles.hpp"

namespace hdc::ascend {
namespace {

// Plain arrays, since other threads may still be calling while the process exits.
uint16_t vacant[kTableSize];
size_t vacant_count;
size_t entries_used;

} // namespace

constinit TableEntry table[kTableSize]{};

Object::~Object()
{
    if (!handle_)
        return;
    const TableLock lock;
    vacant[vacant_count++] = Handle::from(handle_).index;
}

bool Object::publish(const TableLock &, Kind kind, int device)
{
    if (vacant_count == 0 && entries_used == kTableSize)
        return false;
    const size_t index = vacant_count ? vacant[--vacant_count] : entries_used++;
    TableEntry &entry = table[index];
    const uint32_t previous = Handle::from(entry.handle.load(std::memory_order_relaxed)).generation;
    handle_ = Handle{index, kind, static_cast<uint64_t>(device), previous + 1, 1}.pointer();
    self_ = shared_from_this();
    entry.object = this;
    entry.handle.store(handle_, std::memory_order_relaxed);
    return true;
}

bool Object::retire(const TableLock &)
{
    if (retired_.exchange(1))
        return false;
    Handle spent = Handle::from(handle_);
    spent.kind = Kind::none;
    TableEntry &entry = entry_of(handle_);
    entry.handle.store(spent.pointer(), std::memory_order_relaxed);
    entry.guardable.store(nullptr, std::memory_order_relaxed);
    self_.reset();
    return true;
}

std::shared_ptr<Object> find_object(const void *handle)
{
    const TableLock lock;
    return is_open(handle) ? entry_of(handle).object->shared_from_this() : nullptr;
}

std::vector<std::shared_ptr<Object>> open_objects()
{
    const TableLock lock;
    std::vector<std::shared_ptr<Object>> objects;
    for (size_t index = 0; index < entries_used; index++)
        if (is_open(table[index].handle.load(std::memory_order_relaxed)))
            objects.push_back(table[index].object->shared_from_this());
    return objects;
}

} // namespace hdc::ascend
