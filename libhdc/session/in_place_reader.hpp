// SPDX-License-Identifier: GPL-2.0 OR MIT
#pragma once

#include "session/receiver.hpp"

#include <array>

namespace hdc {

// Hands out records of one size where they lie in the ring, and holds back the credit for each
// until it is released. Nothing else may receive on the session, and one thread at a time may call
// this and the receiver.
class InPlaceReader {
public:
    struct Record {
        const std::byte *payload;
        uint64_t position;
    };

    InPlaceReader(Receiver &receiver, size_t payload);

    [[gnu::always_inline]] bool is_empty() const
    {
        return receiver_.ring_.means_empty(next_stamp());
    }

    // Gives the next record. It may fail when find_next() would succeed.
    [[gnu::always_inline]] bool peek(Record &record) const
    {
        const ring::Reader ring = receiver_.ring_;
        record = {ring.payload(), ring.position()};
        return ring.message_size() == payload_ && record.position < limit_;
    }

    // False if there is no record yet. Fails after the last one of a session that has ended.
    Result<bool> find_next(Record &record);

    // For a writer that has died: moves on to the first posted record among the next `most`, of
    // which the first is unposted. False if there is none.
    bool skip_unposted(size_t most);

    uint64_t next_stamp() const { return receiver_.ring_.stamp(); }

    [[gnu::always_inline]] void take(const Record &next)
    {
        receiver_.ring_.move_to(next.position + record_size_);
        held_[line(next.position)] = true;
    }

    [[gnu::always_inline]] bool holds(uint64_t at) const
    {
        const uint64_t oldest = receiver_.kept_from_;
        return at - oldest < position() - oldest && at % kCacheLine == 0 && held_[line(at)];
    }

    bool holds_any() { return find_oldest() != position(); }

    // Follow it with give_credit() if that is due.
    [[gnu::always_inline]] void release(uint64_t at) { held_[line(at)] = false; }
    [[gnu::always_inline]] bool credit_due() const { return position() >= receiver_.credit_due_; }
    void give_credit();

    // Makes a held record the next one again. No later record may be held.
    void put_back(uint64_t at);

    [[gnu::always_inline]] void count_message(size_t size) { receiver_.count_message(size); }

    // Any thread may call it while a record is held.
    template <class Timer>
    void report(const Timer &stopwatch, size_t size, uint64_t stamp)
    {
        receiver_.report(stopwatch, size, ring::age_ns(stamp, stopwatch.last_lap_ns()));
    }

private:
    static size_t line(uint64_t at) { return at % ring::kSize / kCacheLine; }

    uint64_t position() const { return receiver_.ring_.position(); }
    uint64_t find_oldest();
    void update_limit();

    Receiver &receiver_;
    const size_t payload_;
    const size_t record_size_ = ring::record_size(payload_);
    uint64_t limit_ = 0; // a record that starts before this is within the lap and the credit
    std::array<bool, ring::kSize / kCacheLine> held_{};
};

} // namespace hdc
