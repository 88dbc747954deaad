// SPDX-License-Identifier: GPL-2.0 OR MIT
#pragma once

#include "base/cpu.hpp"
#include "base/relaxed.hpp"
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
    Relaxed<uint64_t> last_seen; // the sum of its buffers' generations at the last sweep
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

// A view of a pool: its Control and, from `start` on, a table of chunks, the buffers' headers and
// their data. Each part is committed before it is first written.
class Memory {
public:
    Memory(Control &control, std::byte *start, uint32_t count)
        : control_(control), chunks_(reinterpret_cast<Chunk *>(start)),
          headers_(reinterpret_cast<Header *>(start + headers_at(count))),
          pool_(start + pool_at(count)), chunk_count_(count)
    {
    }

    static size_t size(uint32_t count) { return pool_at(count) + count * kChunkSize; }

    uint32_t chunk_count() const { return chunk_count_; }
    Control &control() const { return control_; }
    Chunk &chunk(uint32_t number) const { return chunks_[number]; }
    Header &header(BufferIndex index) const { return headers_[index]; }
    std::byte *pool() const { return pool_; }

    // Both widen the range to whole pages.
    static Result<> commit(void *start, size_t size);
    static void decommit(void *start, size_t size);

private:
    static size_t headers_at(size_t count) { return round_up(count * sizeof(Chunk), kLargestPage); }

    static size_t pool_at(size_t count)
    {
        return headers_at(count) +
               round_up(count * sizeof(Header) * kIndexesPerChunk, kLargestPage);
    }

    Control &control_;
    Chunk *const chunks_;
    Header *const headers_;
    std::byte *const pool_;
    const uint32_t chunk_count_;
};

} // namespace hdc::pool
