// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "session/in_place_reader.hpp"

namespace hdc {

InPlaceReader::InPlaceReader(Receiver &receiver, size_t payload)
    : receiver_(receiver), payload_(payload)
{
    receiver.kept_from_ = position();
    update_limit();
}

Result<bool> InPlaceReader::find_next(Record &record)
{
    Channel &channel = receiver_.channel_;
    const Receiver::Next next = receiver_.look();
    if (next == Receiver::Next::nothing)
        return false;
    if (next == Receiver::Next::end)
        return channel.failure(channel.state());
    update_limit();
    if (!peek(record))
        return channel.protocol_error("a record is not a slot of the agreed size");
    return true;
}

// Records of one size start at the same places in every lap, so old payload never lies there.
bool InPlaceReader::skip_unposted(size_t most)
{
    ring::Reader ahead = receiver_.ring_;
    for (size_t skipped = 1; skipped < most; skipped++) {
        const uint64_t next = ahead.position() + record_size_;
        const uint64_t lap_end = ring::end_of_lap(ahead.position());
        ahead.move_to(next + record_size_ > lap_end ? lap_end : next);
        if (ahead.position() + record_size_ > receiver_.credit_ + ring::kSize)
            break;
        if (ahead.message_size() == payload_) {
            receiver_.ring_.move_to(ahead.position());
            update_limit();
            return true;
        }
    }
    return false;
}

void InPlaceReader::give_credit()
{
    if (find_oldest() != receiver_.credit_)
        receiver_.give_credit();
}

void InPlaceReader::put_back(uint64_t at)
{
    release(at);
    receiver_.ring_.move_to(at);
    update_limit();
}

uint64_t InPlaceReader::find_oldest()
{
    uint64_t &oldest = receiver_.kept_from_;
    while (oldest < position()) {
        const size_t lines = (std::min(position(), ring::end_of_lap(oldest)) - oldest) / kCacheLine;
        const bool *first = &held_[line(oldest)];
        if (const void *held = std::memchr(first, true, lines))
            return oldest += (static_cast<const bool *>(held) - first) * kCacheLine;
        oldest += lines * kCacheLine;
    }
    return oldest;
}

void InPlaceReader::update_limit()
{
    const uint64_t end = std::min(ring::end_of_lap(position()), receiver_.credit_ + ring::kSize);
    limit_ = end - record_size_ + 1;
}

} // namespace hdc
