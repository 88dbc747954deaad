// SPDX-License-Identifier: GPL-2.0 OR MIT
#pragma once

#include <atomic>
#include <memory>

namespace hdc {

// What a higher layer attaches to a session or a listener. It is destroyed when the close begins.
class Observer {
public:
    virtual ~Observer() = default;

    // A call has given up or goes to sleep. These may run under the lock of its direction.
    virtual void found_no_room() {}
    virtual void found_no_message() {}
};

// Owns a observer that any thread may install.
class ObserverSlot {
public:
    ObserverSlot() = default;
    ObserverSlot(const ObserverSlot &) = delete;
    ObserverSlot &operator=(const ObserverSlot &) = delete;
    ~ObserverSlot() { clear(); }

    Observer *get() const { return observer_.load(std::memory_order_acquire); }

    // Does nothing if another observer has come first.
    void install(std::unique_ptr<Observer> observer)
    {
        Observer *none = nullptr;
        if (observer_.compare_exchange_strong(none, observer.get()))
            std::ignore = observer.release();
    }

    // No other thread may be using the slot's owner.
    void clear() { delete observer_.exchange(nullptr); }

    void tell(void (Observer::*news)()) const
    {
        if (Observer *observer = get())
            (observer->*news)();
    }

private:
    std::atomic<Observer *> observer_ = nullptr;
};

} // namespace hdc
