// SPDX-License-Identifier: GPL-2.0 OR MIT
#pragma once

#include "base/fork.hpp"

#include <bit>
#include <cstdint>
#include <memory>
#include <mutex>
#include <vector>

// A handle is a number that names an entry of one table and one tenant of that entry, so checking a
// stale or a stray one touches nothing but the table.
namespace hdc::ascend {

enum class Kind : unsigned { none, client, server, epoll, connected, accepted };

struct Handle {
    uint64_t index : 16;
    Kind kind : 3;
    uint64_t device : 11;
    uint64_t generation : 32;
    uint64_t tag : 2; // 1, which no pointer has

    static Handle from(const void *handle) { return std::bit_cast<Handle>(handle); }
    void *pointer() const { return std::bit_cast<void *>(*this); }
};

class Object;

struct alignas(32) TableEntry {
    std::atomic<const void *> guardable; // the handle, while a HandleGuard may use it
    std::atomic<void *> handle;          // without its kind once it is retired
    Object *object;
};

constexpr size_t kTableSize = 1 << 16;

[[gnu::visibility("hidden")]] extern constinit TableEntry table[kTableSize];

inline TableEntry &entry_of(const void *handle)
{
    return table[Handle::from(handle).index];
}

// Guards the table. Under it, make no native call and drop no object: either could wait for a fork.
class TableLock {
public:
    TableLock() : lock_(mutex_) {}

private:
    static inline std::mutex mutex_;
    ForkBarrier barrier_;
    std::lock_guard<std::mutex> lock_;
};

// What a handle names. It lives until it is retired and the last call on it has left.
class Object : public std::enable_shared_from_this<Object> {
public:
    virtual ~Object();

    // False if the table is full.
    [[nodiscard]] bool publish(const TableLock &lock, Kind kind, int device = 0);

    // False if another call did it first. The caller must hold a reference.
    bool retire(const TableLock &lock);

    bool retired() const { return retired_.load() != 0; }
    void *handle() const { return handle_; }

    const Origin origin;

protected:
    std::atomic<uint32_t> retired_ = 0;

private:
    void *handle_ = nullptr;
    std::shared_ptr<Object> self_;
};

inline bool is_open(const void *handle)
{
    return Handle::from(handle).kind != Kind::none &&
           entry_of(handle).handle.load(std::memory_order_relaxed) == handle;
}

// Whether the handle is, or once was, that of an object of this kind.
inline bool was_issued(const void *handle, Kind kind)
{
    const Handle named = Handle::from(handle);
    const Handle latest = Handle::from(entry_of(handle).handle.load(std::memory_order_relaxed));
    return named.kind == kind && named.tag == 1 && named.generation != 0 &&
           named.generation <= latest.generation;
}

inline bool was_session(const void *handle)
{
    return was_issued(handle, Kind::connected) || was_issued(handle, Kind::accepted);
}

std::shared_ptr<Object> find_object(const void *handle);
std::vector<std::shared_ptr<Object>> open_objects();

// Null unless the handle is open and names a T.
template <class T>
std::shared_ptr<T> find(const void *handle)
{
    return std::dynamic_pointer_cast<T>(find_object(handle));
}

} // namespace hdc::ascend
