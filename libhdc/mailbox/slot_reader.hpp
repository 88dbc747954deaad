// SPDX-License-Identifier: GPL-2.0 OR MIT
#pragma once

#include "mailbox/slot.hpp"
#include "session/session.hpp"

#include <array>

namespace hdc::mailbox {

// Hands out one client's slots where they lie in the ring, and holds back the credit for each until
// it is released. Nothing else may receive on the session. One thread at a time may call it.
class SlotReader {
public:
    struct Record {
        const std::byte *payload;
        uint64_t position;
    };

    SlotReader(Session &session, size_t payload);

    // Gives the next record. It may fail when find_next() would succeed.
    [[gnu::always_inline]] bool peek(Record &record) const
    {
        const ring::Reader ring = ring_;
        record = {ring.payload(), ring.position()};
        return ring.message_size() == payload_ && record.position < limit_;
    }

    // False if there is no record yet. Fails after the last one of a session that has ended.
    Result<bool> find_next(Record &record);

    // For a writer that has died: moves on to the first posted record among the next `most`, of
    // which the first is unposted. False if there is none.
    bool skip_unposted(size_t most);

    uint64_t next_stamp() const { return ring_.stamp(); }

    [[gnu::always_inline]] void take(const Record &next)
    {
        ring_.move_to(next.position + record_size_);
        held_[line(next.position)] = true;
    }

    [[gnu::always_inline]] bool holds(uint64_t at) const
    {
        return at - oldest_ < position() - oldest_ && at % kCacheLine == 0 && held_[line(at)];
    }

    bool holds_any() { return find_oldest() != position(); }

    // Follow it with update_session() if credit is due.
    [[gnu::always_inline]] void release(uint64_t at) { held_[line(at)] = false; }
    [[gnu::always_inline]] bool credit_due() const { return position() >= credit_due_; }

    // Until this is called, the session takes the records since the last call to be unread.
    void update_session(bool caught_up = false);

    // Makes a held record the next one again. No later record may be held.
    void put_back(uint64_t at);

private:
    static size_t line(uint64_t at) { return at % ring::kSize / kCacheLine; }

    uint64_t position() const { return ring_.position(); }
    uint64_t find_oldest();
    void update_limit();

    ring::Reader ring_;
    const size_t payload_;
    const size_t record_size_ = ring::record_size(payload_);
    uint64_t limit_ = 0; // a record that starts before this is within the lap and the credit
    uint64_t credit_due_ = 0;
    uint64_t oldest_ = 0; // no earlier record is held
    Session &session_;
    std::array<bool, ring::kSize / kCacheLine> held_{};
};

} // namespace hdc::mailbox
