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
    const Receiver::Sight sight = receiver_.look();
    if (sight == Receiver::Sight::nothing)
        return false;
    if (sight == Receiver::Sight::end)
        return channel.failure(channel.state());
    update_limit();
    if (!peek(record))
        return channel.protocol_error("a record is not a slot of the agreed size");
    return true;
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
