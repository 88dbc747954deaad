// SPDX-License-Identifier: GPL-2.0 OR MIT
#pragma once

#include <atomic>
#include <memory>

namespace hdc {

// Owns an object that any thread may install, and that stays until its owner clears it.
template <class T>
class OnceOwner {
public:
    OnceOwner() = default;
    OnceOwner(const OnceOwner &) = delete;
    OnceOwner &operator=(const OnceOwner &) = delete;
    ~OnceOwner() { clear(); }

    // Pairs with the exchange in install().
    T *get() const { return object_.load(std::memory_order_acquire); }

    // Returns whichever object came first.
    T &install(std::unique_ptr<T> object)
    {
        T *first = nullptr;
        return object_.compare_exchange_strong(first, object.get()) ? *object.release() : *first;
    }

    // No other thread may be using the object.
    void clear() { delete object_.exchange(nullptr); }

private:
    std::atomic<T *> object_ = nullptr;
};

} // namespace hdc
