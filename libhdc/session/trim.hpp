// SPDX-License-Identifier: GPL-2.0 OR MIT
#pragma once

#include "base/deadline.hpp"
#include "base/relaxed.hpp"

// How a session finds the memory that it has stopped using, with no clock on its quick paths.
namespace hdc {

constexpr int64_t kUnusedLimit = 2 * kSecond;

// When something was last used. Quick paths read no clock, and leave the time to the next trim.
constexpr int64_t kJustUsed = INT64_MAX;
constexpr int64_t kNotUsed = 0;

// One pass over the memory of a direction.
struct Trim {
    // As if it ran at the end of time.
    static constexpr Trim everything() { return {.now = kNever, .active_at = kNotUsed}; }

    // Gives kJustUsed a time, and says whether that use was long enough ago.
    bool date_and_test(int64_t &used_at) const
    {
        if (used_at == kJustUsed)
            used_at = active_at;
        return now - used_at >= kUnusedLimit;
    }

    int64_t now;
    int64_t active_at; // the direction has moved no message since
};

// When a direction should be trimmed. Any thread may ask, and start() and finish() need its lock.
class TrimSchedule {
public:
    static constexpr int64_t kInterval = kSecond;

    // Whether the direction has memory that it could give back.
    bool running() const { return running_; }

    // False if it was running already.
    bool start()
    {
        if (running_)
            return false;
        trimmed_at_ = active_at_ = now_ns();
        running_ = true;
        return true;
    }

    // True if that has brought wake_at() forward.
    bool note_progress(uint64_t messages, int64_t now)
    {
        if (messages_ == messages)
            return false;
        const int64_t before = wake_at();
        messages_ = messages;
        active_at_ = now;
        return wake_at() < before;
    }

    bool due(int64_t now, int64_t interval = kInterval) const
    {
        return now - trimmed_at_ >= interval;
    }

    Trim begin(int64_t now) const { return {now, active_at_}; }

    void finish(int64_t now, bool memory_left)
    {
        trimmed_at_ = now;
        running_ = memory_left;
    }

    // When a sleeper should wake to trim: once all has gone unused, and then ever more rarely for
    // what the peer or the user still holds.
    int64_t wake_at() const
    {
        const int64_t idle = trimmed_at_ - active_at_;
        return running_ ? std::max(active_at_ + kUnusedLimit, trimmed_at_ + idle) : kNever;
    }

private:
    Relaxed<bool> running_{false};
    Relaxed<uint64_t> messages_{0};
    Relaxed<int64_t> active_at_{0};
    Relaxed<int64_t> trimmed_at_{0};
};

} // namespace hdc
