// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "mailbox/slot_reader.hpp"

namespace hdc::mailbox {

SlotReader::SlotReader(Session &session, size_t payload)
    : ring_(session.receiver.reader()), payload_(payload), session_(session)
{
    update_session();
    update_limit();
}

Result<bool> SlotReader::find_next(Record &record)
{
    // The state comes first, since the client may post just before its end.
    const int state = session_.state();
    if (ring_.peek().state == ring::Record::State::absent)
        return state ? Result<bool>(session_.failure(state)) : false;
    update_limit();
    if (!peek(record))
        return session_.protocol_error("a record is not a slot of the agreed size");
    return true;
}

// Records of one size start at the same places in every lap, so old payload never lies there.
bool SlotReader::skip_unposted(size_t most)
{
    ring::Reader ahead = ring_;
    for (size_t skipped = 1; skipped < most; skipped++) {
        const uint64_t next = ahead.position() + record_size_;
        const uint64_t lap_end = ring::end_of_lap(ahead.position());
        ahead.move_to(next + record_size_ > lap_end ? lap_end : next);
        if (ahead.position() + record_size_ > oldest_ + ring::kSize)
            break;
        if (ahead.message_size() == payload_) {
            ring_.move_to(ahead.position());
            update_limit();
            return true;
        }
    }
    return false;
}

void SlotReader::update_session(bool caught_up)
{
    credit_due_ = session_.receiver.advance(position(), find_oldest(), caught_up);
}

void SlotReader::put_back(uint64_t at)
{
    release(at);
    ring_.move_to(at);
    update_limit();
    update_session();
}

uint64_t SlotReader::find_oldest()
{
    while (oldest_ < position()) {
        const size_t lines =
            (std::min(position(), ring::end_of_lap(oldest_)) - oldest_) / kCacheLine;
        const bool *first = &held_[line(oldest_)];
        if (const void *held = std::memchr(first, true, lines))
            return oldest_ += (static_cast<const bool *>(held) - first) * kCacheLine;
        oldest_ += lines * kCacheLine;
    }
    return oldest_;
}

void SlotReader::update_limit()
{
    limit_ = std::min(ring::end_of_lap(position()), oldest_ + ring::kSize) - record_size_ + 1;
}

} // namespace hdc::mailbox
