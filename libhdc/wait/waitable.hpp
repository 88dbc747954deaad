// SPDX-License-Identifier: GPL-2.0 OR MIT
#pragma once

#include "wait/predictor.hpp"
#include "wait/spinner.hpp"

namespace hdc {

// What one blocked call waits for. Waiter::wait() calls these, with no lock held.
class Waitable {
public:
    // Whether the call should try again. It is cheap enough to spin on.
    virtual bool ready() = 0;
    virtual Spin spin_kind() = 0;

    // Asks to be woken, and then looks once more. Returns the moment until which sleep() may last:
    // kAtOnce if it is ready, and kNever if a wake-up is certain to come.
    virtual int64_t arm(Deadline &deadline) = 0;
    virtual Result<> sleep(Deadline &until) = 0;

    virtual Forecast &forecast() = 0;

    // Each says how a wait ended: with the caller awake at `now`, or with a wake-up.
    virtual void found_awake(int64_t /*now*/) {}
    virtual void found_asleep(int64_t /*now*/) {}

protected:
    ~Waitable() = default;
};

// A waitable with one source of events, which notes the time whenever it wakes a sleeper.
class SingleSource : public Waitable {
public:
    Predictor &forecast() final { return predictor_; }
    void found_awake(int64_t now) final { predictor_.observe_awake(now); }
    void found_asleep(int64_t now) final { predictor_.observe_asleep(now, rung_at_); }

protected:
    SingleSource(Predictor &predictor, const Relaxed<int64_t> &rung_at)
        : predictor_(predictor), rung_at_(rung_at)
    {
    }

    ~SingleSource() = default;

private:
    Predictor &predictor_;
    const Relaxed<int64_t> &rung_at_;
};

} // namespace hdc
