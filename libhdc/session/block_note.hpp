// SPDX-License-Identifier: GPL-2.0 OR MIT
#pragma once

#include "base/mapping.hpp"

#include <atomic>
#include <hdc/hdc.h>

// Blocks lie in extents: parts of the bulk (see link.hpp) that are mapped, committed and given back
// whole.
namespace hdc {

constexpr size_t kExtentUnit = kLargestPage;
constexpr size_t kMaxExtents = HDC_MAX_BLOCKS;

// A reader under the usual RLIMIT_MEMLOCK must be able to map any extent that small blocks share.
constexpr size_t kLargestSharedExtent = kMiB;

// How many bytes the blocks of one direction may take together.
constexpr size_t capacity_for(size_t max_message_size)
{
    return std::max(4 * round_up(max_message_size, kExtentUnit), 16 * kMiB);
}

// The bulk is sparse. It is so much larger that extents which are held leave gaps for any other.
constexpr size_t bulk_size_for(size_t max_message_size)
{
    return std::min(4 * capacity_for(max_message_size), 7 * kKiB * kMiB);
}

// Where an extent lies in the bulk, in one word.
struct ExtentPlace {
    static constexpr ExtentPlace of(size_t offset, size_t size)
    {
        return {offset / kExtentUnit | size / kExtentUnit << 32};
    }

    size_t offset() const { return static_cast<uint32_t>(word) * kExtentUnit; }
    size_t size() const { return (word >> 32) * kExtentUnit; }
    size_t end() const { return offset() + size(); }
    bool overlaps(ExtentPlace other) const
    {
        return offset() < other.end() && other.offset() < end();
    }
    bool operator==(const ExtentPlace &) const = default;

    uint64_t word;
};

// Each kind has a send window of its own.
enum class BlockKind : uint8_t { copied, lent };

// The payload of a ring::Kind::block record.
struct BlockNote {
    ExtentPlace place;
    uint32_t offset; // in the extent, a multiple of the cache line
    uint32_t size;
    uint16_t index;
    uint16_t extent;      // its number, which is reused once all of its blocks are back
    uint32_t charge : 31; // the bytes that count against the send window
    uint32_t lent : 1;

    BlockKind kind() const { return static_cast<BlockKind>(lent); }

    // Both move whole words, each once.
    void store(std::byte *payload) const
    {
        auto *words = reinterpret_cast<volatile uint64_t *>(payload);
        words[0] = place.word;
        words[1] = offset | uint64_t{size} << 32;
        words[2] = index | uint64_t{extent} << 16 | uint64_t{charge} << 32 | uint64_t{lent} << 63;
    }

    static BlockNote load(const std::byte *payload)
    {
        const auto *words = reinterpret_cast<const volatile uint64_t *>(payload);
        const uint64_t where = words[1];
        const uint64_t what = words[2];
        return {{words[0]},
                static_cast<uint32_t>(where),
                static_cast<uint32_t>(where >> 32),
                static_cast<uint16_t>(what),
                static_cast<uint16_t>(what >> 16),
                static_cast<uint32_t>(what >> 32) & INT32_MAX,
                static_cast<uint32_t>(what >> 63)};
    }
};

// After the note in a ring::Kind::filling record: how much of the block is written. The writer
// stores it with release ordering.
inline std::atomic_ref<uint64_t> filled_bytes(const std::byte *payload)
{
    return std::atomic_ref(
        *reinterpret_cast<uint64_t *>(const_cast<std::byte *>(payload) + sizeof(BlockNote)));
}

} // namespace hdc
