// SPDX-License-Identifier: GPL-2.0 OR MIT
#pragma once

#include "base/counters.hpp"
#include "base/relaxed.hpp"
#include "link/link.hpp"
#include "ring/record.hpp"
#include "session/doorbell.hpp"

#include <hdc/stats.h>

namespace hdc {

// The page at the head of each end's region. That end alone writes it; the peer reads it, and so
// does hdcctl. All zeros is a valid start. Words that the peer reads on every message have cache
// lines that rarely change.
struct Control {
    static constexpr uint64_t kMagic = 0x316c7274'63636468; // "hdcctrl1"

    bool closed() const { return data_request.load(std::memory_order_relaxed) & doorbell::kClosed; }

    // Requests and answers are described in doorbell.hpp.
    alignas(kFalseSharingRange) std::atomic<uint32_t> data_request;
    std::atomic<uint32_t> cpu;    // where this end last waited or woke its peer, plus one
    std::atomic<uint32_t> asleep; // nonzero while a receive sleeps; a hint too
    alignas(kFalseSharingRange) std::atomic<uint32_t> room_request;
    alignas(kFalseSharingRange) std::atomic<uint32_t> data_answer;
    std::atomic<uint32_t> room_answer;
    Relaxed<int64_t> data_rung_at; // when it last rang for each request; see Predictor
    Relaxed<int64_t> room_rung_at;

    // The room that this end, as a reader, has made. All are release stores.
    alignas(kFalseSharingRange) std::atomic<uint64_t> room_events; // changes after the three below
    std::atomic<uint64_t> credit;                                  // ring position finished with
    std::atomic<uint64_t> block_bytes_taken;                       // copied ones, even if held
    std::atomic<uint64_t> returned[HDC_MAX_BLOCKS / 64];           // a block's bit flips on release

    // Relaxed, and read only as statistics.
    alignas(kFalseSharingRange) hdc_direction_stats send;
    alignas(kFalseSharingRange) hdc_direction_stats recv;

    // Written once, before `magic`.
    hdc_timing open;
    hdc_session_info info;
    std::atomic<uint64_t> magic;

    hdc_anticipation anticipation; // statistics too
};

// Offsets in the front. The ring starts in the first page, so a small exchange touches no other.
constexpr size_t kControlOffset = kLinkHeaderSize;
constexpr size_t kRingOffset = 2 * kKiB;
static_assert(kControlOffset + sizeof(Control) <= kRingOffset);
static_assert(kRingOffset + ring::kSize + ring::kPrefetchDistance <= kFrontSize);

// The payload of a ring::Kind::block record.
struct BlockNote {
    uint64_t offset; // in the bulk, a multiple of the cache line
    uint32_t size;
    uint16_t index;
    bool copied; // it counts against the send window

    // Both move whole words, each once.
    void store(std::byte *payload) const
    {
        auto *words = reinterpret_cast<volatile uint64_t *>(payload);
        words[0] = offset;
        words[1] = size | uint64_t{index} << 32 | uint64_t{copied} << 48;
    }

    static BlockNote load(const std::byte *payload)
    {
        const auto *words = reinterpret_cast<const volatile uint64_t *>(payload);
        const uint64_t rest = words[1];
        return {words[0], static_cast<uint32_t>(rest), static_cast<uint16_t>(rest >> 32),
                rest >> 48 != 0};
    }
};

// After the note in a ring::Kind::filling record: how much of the block is written. The writer
// stores it with release ordering.
inline std::atomic_ref<uint64_t> filled_bytes(const std::byte *payload)
{
    return std::atomic_ref(
        *reinterpret_cast<uint64_t *>(const_cast<std::byte *>(payload) + sizeof(BlockNote)));
}

constexpr size_t bulk_size_for(size_t max_message_size)
{
    return std::max(4 * round_up(max_message_size, kLargestPage), 16 * kMiB);
}

} // namespace hdc
