// SPDX-License-Identifier: GPL-2.0 OR MIT
#pragma once

#include "base/mapping.hpp"
#include "pool/state.hpp"

#include <algorithm>
#include <array>
#include <bit>

// The pool is an array of chunks. A span is a run of chunks, cut into equal buffers. Their user
// data follows them all, so that a buffer of whole pages starts on a page. A buffer's index
// combines its span's first chunk with its number in the span.
namespace hdc::pool {

constexpr size_t kChunkSize = kLargestPage;
constexpr uint32_t kIndexesPerChunk = 256;

constexpr uint32_t chunk_of(BufferIndex index)
{
    return index / kIndexesPerChunk;
}

constexpr uint32_t number_of(BufferIndex index)
{
    return index % kIndexesPerChunk;
}

// The buffers of this class have no data, and refer to another's.
constexpr uint32_t kReferenceClass = 0;

// Classes are one alignment apart up to 2 KiB, and then there are eight to each doubling. `size` is
// not 0.
constexpr uint32_t class_for(uint64_t size)
{
    const uint64_t units = (size - 1) / HDC_BUFFER_ALIGNMENT;
    const auto shift = static_cast<uint32_t>(std::bit_width(units | 8) - 4);
    return 1 + 8 * shift + static_cast<uint32_t>(units >> shift);
}

constexpr uint32_t kClassCount = class_for(HDC_MAX_BUFFER_SIZE) + 1;

struct SizeClass {
    uint64_t capacity;
    uint32_t chunks;
    uint32_t buffers;

    constexpr uint64_t span_size() const { return uint64_t{chunks} * kChunkSize; }
    constexpr uint64_t used_size() const { return buffers * (capacity + HDC_USER_DATA_SIZE); }

    constexpr uint64_t offset_of(BufferIndex index) const
    {
        return chunk_of(index) * kChunkSize + number_of(index) * capacity;
    }

    constexpr uint64_t user_offset_of(BufferIndex index) const
    {
        return chunk_of(index) * kChunkSize + buffers * capacity +
               number_of(index) * HDC_USER_DATA_SIZE;
    }

    // Where the span of that buffer ends.
    constexpr uint32_t end_chunk(BufferIndex index) const { return chunk_of(index) + chunks; }
};

inline constexpr auto kClasses = [] {
    constexpr uint64_t kLargestToShareASpan = 128 * kKiB;
    std::array<SizeClass, kClassCount> classes{};
    for (uint32_t i = 0; i < kClassCount; i++) {
        const uint32_t shift = i > 16 ? (i - 9) / 8 : 0;
        const uint64_t capacity = (uint64_t{i - 8 * shift} << shift) * HDC_BUFFER_ALIGNMENT;
        const uint64_t each = capacity + HDC_USER_DATA_SIZE;
        const uint64_t span =
            round_up(each * (capacity > kLargestToShareASpan ? 1 : 4), kChunkSize);
        classes[i] = {
            .capacity = capacity,
            .chunks = static_cast<uint32_t>(span / kChunkSize),
            .buffers = static_cast<uint32_t>(std::min<uint64_t>(span / each, kIndexesPerChunk - 1)),
        };
    }
    return classes;
}();

static_assert(kClasses.back().capacity == HDC_MAX_BUFFER_SIZE);

} // namespace hdc::pool
