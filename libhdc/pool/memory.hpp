// SPDX-License-Identifier: GPL-2.0 OR MIT
#pragma once

#include "base/cpu.hpp"
#include "pool/mapped_array.hpp"
#include "pool/size_class.hpp"

// The pool's part of a group's shared memory. A change here changes the group's layout version.
namespace hdc::pool {

// A buffer. Its holder writes the fields, and publishes them with the state.
struct alignas(kCacheLine) Header {
    std::atomic<State> state;
    std::atomic<uint64_t> references; // to its data: a version (high half) and a count (low)
    Relaxed<uint64_t> size;
    Relaxed<uint64_t> length;
    Relaxed<uint64_t> message_length; // of its whole chain, while it is queued
    Relaxed<int64_t> created_ns;      // 0 unless the group has a queue that drops by age
    Relaxed<uint32_t> data;           // its offset in the pool, in units of the alignment
    Relaxed<BufferIndex> target;      // of a reference, the buffer that owns the data
    Relaxed<BufferIndex> next;
    Relaxed<uint8_t> size_class;
    Relaxed<uint8_t> sender;     // the member that last set the state to `queued`
    Relaxed<uint8_t> user_lines; // how many cache lines of user data are valid; the rest is zero
    Relaxed<uint8_t> data_tier;  // that of the span which holds the data
};

static_assert(sizeof(Header) == kCacheLine);

struct ChunkUse {
    // A span's first chunk is `building` while one member creates or destroys it.
    enum Kind : uint64_t { vacant, building, span, tail };

    Kind kind : 2;
    uint64_t size_class : 8;
    uint64_t link : 22;   // the builder, or for a tail the first chunk
    uint64_t serial : 32; // tells the spans of one builder apart

    bool operator==(const ChunkUse &) const = default;
};

struct Chunk {
    std::atomic<ChunkUse> use;
    Relaxed<uint32_t> last_seen;  // the sum of its buffers' generations at the last sweep
    Relaxed<uint32_t> generation; // the latest of its earlier spans, counted from first_generation
    Relaxed<bool> retained;       // the kernel did not take its memory back when it fell vacant
};

// Padded by hand, because alignas would also pad the end, where the group's root continues.
struct Control {
    uint32_t first_generation;    // random, so that a handle is stale in every other group
    std::atomic<uint32_t> extent; // the chunks from here on have never been used
    Relaxed<bool> records_creation_times;
    std::byte padding[kFalseSharingRange - 9];
    std::atomic<uint32_t> spans_released;
    std::atomic<int64_t> last_sweep_ns;
};

static_assert(offsetof(Control, spans_released) == kFalseSharingRange);

// How much of a buffer is needed. Its header is enough to pass it on or to free it.
enum class Need { header, data };

// A view of a pool: its Control and, from `offset` on, a table of chunks, the buffers' headers and
// their data. Each part is committed before it is first written, and a member maps it when it first
// needs it. Whoever holds a buffer has mapped it.
class Memory {
public:
    Memory(Control &control, const Fd &file, uint64_t offset, uint32_t count);

    static size_t size(uint32_t count) { return data_at(count) + count * kChunkSize; }

    uint32_t chunk_count() const { return chunk_count_; }
    Control &control() const { return control_; }

    // Each of these maps the chunks before `end`, and also does what those above it do.
    Result<> map_table(uint32_t end) const { return table_.map(end); }
    Result<> map_headers(uint32_t end) const;
    Result<> map_data(uint32_t end) const;

    uint32_t chunks_in_table() const { return table_.mapped(); }
    uint32_t chunks_with_headers() const { return headers_.mapped(); }
    uint32_t chunks_with_data() const { return data_.mapped(); }
    bool has_header(BufferIndex index) const { return chunk_of(index) < chunks_with_headers(); }

    // Maps a chain and what it refers to. If another member changes the chain meanwhile, this may
    // map too little or too much, so check afterwards that it is still where it was found.
    [[gnu::always_inline]] bool map_chain(BufferIndex head, Need need) const
    {
        // The message's publication orders this load after the write in Heap::extend_table().
        if (control_.extent.load() <= chunks_with_data()) [[likely]]
            return true;
        return map_each(head, need).has_value();
    }

    // For an index that may be stale or made up.
    [[gnu::always_inline]] State state_if_mapped(BufferIndex index) const
    {
        return has_header(index) ? header(index).state.load() : State(0, State::absent, 0);
    }

    // What the rest refer to must be mapped.

    Chunk &chunk(uint32_t number) const
    {
        return table_.start<Chunk>(MappedArray::tier_of(number))[number];
    }

    Header &header(BufferIndex index) const
    {
        return headers_.start<Header>(MappedArray::tier_of(chunk_of(index)))[index];
    }

    // Where the data starts, for a span of that tier.
    std::byte *data(uint32_t tier) const { return data_.start(tier); }

    static uint32_t tier_of_span(const SizeClass &shape, BufferIndex index)
    {
        return MappedArray::tier_of(shape.end_chunk(index) - 1);
    }

    // Widens the range to whole pages.
    static Result<> commit(void *start, size_t size);
    bool decommit(uint32_t chunk, uint32_t count) const { return data_.decommit(chunk, count); }
    void decommit_headers(uint32_t chunk) const { headers_.decommit(chunk, 1); }

private:
    static constexpr size_t kHeaderBytesPerChunk = sizeof(Header) * kIndexesPerChunk;

    static size_t headers_at(size_t count) { return round_up(count * sizeof(Chunk), kLargestPage); }

    static size_t data_at(size_t count)
    {
        return headers_at(count) + round_up(count * kHeaderBytesPerChunk, kLargestPage);
    }

    Result<> map_each(BufferIndex head, Need need) const;
    Result<> map_buffer(BufferIndex index, Need need) const;

    Control &control_;
    const uint32_t chunk_count_;
    MappedArray table_;
    MappedArray headers_;
    MappedArray data_;
};

} // namespace hdc::pool
