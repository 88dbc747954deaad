// SPDX-License-Identifier: GPL-2.0 OR MIT
#pragma once

#include "session/receiver.hpp"
#include "session/sender.hpp"

// Runs of one-line messages. The checks and the counting are done once, and the position in the
// ring stays in a register. Without them, a stream of batches takes 2 to 4 times as long.
namespace hdc {

template <class Message>
[[gnu::always_inline]] inline size_t Sender::send_run(size_t most, Message message)
{
    const FastGuard entered(lock_);
    if (!entered || needs_attention() || trace::timing_wanted<HDC_OP_SEND>()) [[unlikely]]
        return 0;
    const size_t limit = std::min(short_limit_, ring::kOneLinePayload);
    ring::Writer ring = ring_;
    size_t sent = 0;
    size_t bytes = 0;
    for (; sent < most && ring.fits(0); sent++) {
        const auto [data, size] = message(sent);
        if (size > limit) [[unlikely]]
            break;
        const ring::Reservation slot = ring.reserve(0);
        ring::copy_small<ring::kWord>(slot.payload(), data, size);
        ring::Writer::post(slot, ring::Kind::message, size);
        bytes += size;
    }
    ring_.catch_up_with(ring);
    count(stats_.messages, sent);
    count(stats_.bytes, bytes);
    wake_peer();
    return sent;
}

template <class Buffer, class Filled>
[[gnu::always_inline]] inline size_t Receiver::receive_run(size_t most, Buffer buffer,
                                                           Filled filled)
{
    const FastGuard entered(lock_);
    if (!entered || needs_slow_path()) [[unlikely]]
        return 0;
    const size_t limit = std::min(short_limit_, ring::kOneLinePayload);
    ring::Reader ring = ring_;
    size_t received = 0;
    size_t bytes = 0;
    for (; received < most; received++) {
        const size_t size = ring.message_size();
        const auto [data, capacity] = buffer(received);
        if (size > limit || size > capacity)
            break;
        ring::copy_small<ring::kVector>(data, ring.payload(), size);
        ring.consume(0);
        filled(received, size);
        bytes += size;
    }
    if (received == 0)
        return 0;
    ring_.move_to(ring.position());
    count(stats_.messages, received);
    count(stats_.bytes, bytes);
    if (ring.position() >= credit_due_) [[unlikely]]
        give_credit();
    return received;
}

} // namespace hdc
