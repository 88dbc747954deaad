// SPDX-License-Identifier: GPL-2.0 OR MIT
#pragma once

#include "base/result.hpp"

#include <algorithm>
#include <cstdint>
#include <ctime>

namespace hdc {

constexpr int64_t kMicrosecond = 1000;
constexpr int64_t kMillisecond = 1000 * kMicrosecond;
constexpr int64_t kSecond = 1000 * kMillisecond;

// Moments on the monotonic clock that have always passed, and that never do.
constexpr int64_t kAtOnce = 0;
constexpr int64_t kNever = INT64_MAX;

inline int64_t now_ns(clockid_t clock = CLOCK_MONOTONIC)
{
    timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * kSecond + now.tv_nsec;
}

inline timespec to_timespec(int64_t ns)
{
    return {.tv_sec = ns / kSecond, .tv_nsec = ns % kSecond};
}

// A caller's timeout. It starts when first asked about, so a call that never waits reads no clock.
class Deadline {
public:
    explicit Deadline(int64_t timeout_ns) : timeout_(timeout_ns) {}

    static Deadline at(int64_t monotonic_ns)
    {
        Deadline deadline(monotonic_ns == kNever ? -1 : 1);
        deadline.at_ = monotonic_ns;
        return deadline;
    }

    bool immediate() const { return timeout_ == 0; }
    bool unlimited() const { return timeout_ < 0; }
    bool passed() { return immediate() || (!unlimited() && remaining_ns() == 0); }

    // As passed(), but false the first time if there is any time at all, so that a call which waits
    // only for a moment reads no clock either.
    bool forbids_waiting()
    {
        if (at_ != 0)
            return passed();
        at_ = kAsked;
        return immediate();
    }

    // kNever if there is no limit.
    int64_t monotonic_ns()
    {
        if (at_ <= 0 && (unlimited() || __builtin_add_overflow(now_ns(), timeout_, &at_)))
            at_ = kNever;
        return at_;
    }

    int64_t remaining_ns()
    {
        const int64_t at = monotonic_ns();
        return std::max<int64_t>(at - now_ns(), 0);
    }

    // EAGAIN for a call that may not wait, else ETIMEDOUT.
    Failure expired(const char *literal) const
    {
        return fail_plainly(immediate() ? EAGAIN : ETIMEDOUT, literal);
    }

private:
    static constexpr int64_t kAsked = -1; // but not started

    // Two words, so that it is passed in registers.
    int64_t timeout_;
    int64_t at_ = 0;
};

} // namespace hdc
