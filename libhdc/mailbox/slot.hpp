// SPDX-License-Identifier: GPL-2.0 OR MIT
#pragma once

#include "ring/record.hpp"

#include <hdc/mailbox.h>

// What a mailbox's two ends put on a session.
namespace hdc::mailbox {

// A client's records are a head and a slot. From its low bits up, the head has the auxiliary word
// (32), the function id (16) and this flag.
using Head = uint64_t;
constexpr Head kCancelled = Head{1} << 48;
constexpr int kFunctionShift = 32;

// A long slot starts on a cache line, as a long message does.
constexpr size_t slot_offset(size_t slot_size)
{
    return slot_size >= ring::kShortestAligned ? ring::kAlignmentGap : sizeof(Head);
}

constexpr size_t payload_size(size_t slot_size)
{
    return slot_offset(slot_size) + slot_size;
}

// Unposted slots must leave the reader enough to earn credit with, or an alloc could wait for
// itself.
static_assert(HDC_MAILBOX_MAX_ALLOCS * ring::record_size(payload_size(HDC_MAILBOX_MAX_SLOT_SIZE)) <=
              ring::kSize * 3 / 4);

// A slot is no message, so the limit on those must not apply.
inline hdc_options session_options(const hdc_options *given)
{
    hdc_options options = given ? *given : hdc_options{};
    options.max_message_size = ring::kMaxPayload;
    return options;
}

// Tokens count up from here, so that those of different sessions lie far apart. Never near 0.
constexpr uint64_t first_token(uint64_t session_id)
{
    return ((session_id + 1) * 0x9e3779b97f4a7c15 >> 2) | uint64_t{1} << 63;
}

} // namespace hdc::mailbox
