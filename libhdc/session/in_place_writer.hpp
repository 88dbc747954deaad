// SPDX-License-Identifier: GPL-2.0 OR MIT
#pragma once

#include "session/sender.hpp"

namespace hdc {

// Lets the caller fill records of one size in the ring itself, and post them in any order. Nothing
// else may send on the session. The calls without a deadline need the gate.
class InPlaceWriter {
public:
    using Guard = BiasedLock<LockLevel::inner>;

    InPlaceWriter(Sender &sender, size_t payload) : sender_(sender), payload_(payload)
    {
        sender.unmet_ = {Sender::Need::Kind::record, payload};
    }

    Guard &gate() const { return sender_.lock_; }

    // Whether the peer is there and wants no attention.
    [[gnu::always_inline]] bool undisturbed() const { return !sender_.needs_attention(); }

    [[gnu::always_inline]] bool fits() const { return sender_.ring_.fits(payload_); }
    [[gnu::always_inline]] ring::Reservation reserve() { return sender_.ring_.reserve(payload_); }

    // Follow it with wake_peer() if the peer waits.
    [[gnu::always_inline]] void post(ring::Reservation slot, int64_t now_ns = 0)
    {
        ring::Writer::post(slot, ring::Kind::message, payload_, now_ns);
    }

    [[gnu::always_inline]] void count_message(size_t size) { sender_.count_message(size); }
    [[gnu::always_inline]] bool peer_waits() const { return sender_.waker_.attention(); }
    void wake_peer() { sender_.wake_peer(); }

    Result<> await_room(Deadline &deadline)
    {
        // A copy of a deadline that has not started would start afresh.
        deadline.monotonic_ns();
        return sender_.await_room(deadline);
    }

    // Call it without the gate.
    template <class Timer>
    void report(const Timer &stopwatch, size_t size)
    {
        sender_.report(stopwatch, size);
    }

private:
    Sender &sender_;
    const size_t payload_;
};

} // namespace hdc
