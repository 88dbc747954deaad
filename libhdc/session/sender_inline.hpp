// SPDX-License-Identifier: GPL-2.0 OR MIT
#pragma once

#include "session/sender.hpp"

// The steps that every send is made of, and the quick ways through them.
namespace hdc {

template <class Watch, class Fill>
[[gnu::always_inline]] inline void Sender::post_in_ring(size_t size, Watch &watch, Fill fill)
{
    const size_t payload = ring::message_payload(size);
    const ring::Slot slot = ring_.reserve(payload);
    std::byte *to = slot.payload() + (payload - size);
    fill([&](const void *piece, size_t length) __attribute__((always_inline)) {
        copier_.copy(to, piece, length);
        to += length;
    });
    watch.lap(watch.copy);
    ring::Writer::post(slot, payload == size ? ring::Kind::message : ring::Kind::aligned, payload,
                       watch.last_lap_ns());
    count_message(size);
}

template <class Watch, class Fill>
[[gnu::always_inline]] inline void Sender::post_block(const hdc_loan &loan, size_t size,
                                                      bool copied, Watch &watch, Fill fill)
{
    const ring::Slot slot = ring_.reserve(sizeof(BlockNote));
    blocks_.hand_over(loan, size, copied).store(slot.payload());
    fill(slot);
    ring::Writer::post(slot, ring::Kind::block, sizeof(BlockNote), watch.last_lap_ns());
    count_message(size);
}

template <class Fill>
[[gnu::always_inline]] inline Sender::Quick Sender::try_fill_quickly(size_t size, Fill fill)
{
    const Shortcut entered(gate_);
    if (!entered || size > ring_limit_ || !ring_.fits(ring::message_payload(size)) || hindered())
        [[unlikely]]
        return Quick::declined;
    trace::NoStopwatch<HDC_OP_SEND> watch;
    post_in_ring(size, watch, fill);
    return sent();
}

[[gnu::always_inline]] inline bool Sender::try_take_loan_quickly(size_t size, hdc_loan &loan)
{
    const Shortcut entered(gate_);
    if (!entered || size > channel_.settings.max_message_size || unusual() ||
        !blocks_.has_idle(size)) [[unlikely]]
        return false;
    blocks_.take(size, loan);
    count(stats_.blocks_held);
    return true;
}

[[gnu::always_inline]] inline Sender::Quick Sender::try_send_loan_quickly(const hdc_loan &loan,
                                                                          size_t size)
{
    const Shortcut entered(gate_);
    if (!entered || !blocks_.lent(loan) || size > loan.size || !ring_.fits(sizeof(BlockNote)) ||
        hindered()) [[unlikely]]
        return Quick::declined;
    trace::NoStopwatch<HDC_OP_SEND> watch;
    post_block(loan, size, false, watch, [](ring::Slot) {});
    count(stats_.blocks_held, -1);
    return sent();
}

} // namespace hdc
