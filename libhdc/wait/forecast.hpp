// SPDX-License-Identifier: GPL-2.0 OR MIT
#pragma once

#include "base/deadline.hpp"

namespace hdc {

// A time in which a message is expected.
struct Window {
    int64_t opens = kNever;
    int64_t closes = kNever;
    int64_t period = 0;
    bool within_burst = false;

    explicit operator bool() const { return opens != kNever; }
};

// Knows when the messages of one stream, or of several, are due.
class Forecast {
public:
    virtual bool periodic() const = 0;

    // The first window that has not closed. There is none once the traffic has stopped.
    virtual Window next_window(int64_t now) = 0;

    // What a waiter does about that window. A burst counts as a hit or a miss only after expect().
    virtual void expect() = 0;
    virtual void start_polling(const Window &, int64_t /*now*/) {}
    virtual void count_polling(int64_t spent_ns) = 0;

protected:
    ~Forecast() = default;
};

} // namespace hdc
