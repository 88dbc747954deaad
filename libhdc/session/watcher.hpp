// SPDX-License-Identifier: GPL-2.0 OR MIT
#pragma once

#include <atomic>
#include <memory>

namespace hdc {

// What a higher layer attaches to a session or a listener. It is destroyed when the close begins.
class Watcher {
public:
    virtual ~Watcher() = default;

    // A call has given up or goes to sleep. These may run under the lock of its direction.
    virtual void found_no_room() {}
    virtual void found_no_message() {}
};

// Owns a watcher that any thread may install.
class WatcherSlot {
public:
    WatcherSlot() = default;
    WatcherSlot(const WatcherSlot &) = delete;
    WatcherSlot &operator=(const WatcherSlot &) = delete;
    ~WatcherSlot() { clear(); }

    Watcher *get() const { return watcher_.load(std::memory_order_acquire); }

    // Does nothing if another watcher has come first.
    void install(std::unique_ptr<Watcher> watcher)
    {
        Watcher *none = nullptr;
        if (watcher_.compare_exchange_strong(none, watcher.get()))
            std::ignore = watcher.release();
    }

    // No other thread may be using the slot's owner.
    void clear() { delete watcher_.exchange(nullptr); }

    void tell(void (Watcher::*news)()) const
    {
        if (Watcher *watcher = get())
            (watcher->*news)();
    }

private:
    std::atomic<Watcher *> watcher_ = nullptr;
};

} // namespace hdc
