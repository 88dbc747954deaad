// SPDX-License-Identifier: GPL-2.0 OR MIT
#pragma once

#include <atomic>

namespace hdc {

// A value whose loads and stores are whole but order nothing: a hint, or a field that is read
// ahead of the check that validates it.
template <class T>
class Relaxed {
public:
    Relaxed() = default;
    explicit Relaxed(T value) : value_(value) {}

    operator T() const { return value_.load(std::memory_order_relaxed); }

    Relaxed &operator=(T value)
    {
        value_.store(value, std::memory_order_relaxed);
        return *this;
    }

    Relaxed &operator=(const Relaxed &other) { return *this = T(other); }

private:
    std::atomic<T> value_;
};

} // namespace hdc
