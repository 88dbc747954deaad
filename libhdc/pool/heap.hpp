// SPDX-License-Identifier: GPL-2.0 OR MIT
#pragma once

#include "pool/memory.hpp"

namespace hdc::pool {

struct Span {
    uint32_t chunk;
    ChunkUse use;

    const SizeClass &shape() const { return kClasses[use.size_class]; }
    BufferIndex begin() const { return chunk * kIndexesPerChunk; }
    BufferIndex end() const { return begin() + shape().buffers; }
    uint32_t end_chunk() const { return chunk + shape().chunks; }
    uint32_t tier() const { return Memory::tier_of_span(shape(), begin()); }
};

// Creates spans from vacant chunks and destroys unused ones, without a lock: whoever marks a first
// chunk as `building` owns the run. Any thread may call it.
class Heap {
public:
    enum class Sweep { idle_spans, all_free_spans };

    Heap(const Memory &memory, MemberId self) : memory_(memory), self_(self) {}

    // The last chunk is reserved for references, so that routes can still forward messages when
    // those have filled the rest of the pool.
    uint32_t chunks_for(uint32_t size_class) const
    {
        return memory_.chunk_count() - (size_class != kReferenceClass);
    }

    // The new span's buffers are free. Fails with ENOSPC if the pool has no room, and with ENOMEM
    // if this process has none.
    Result<Span> create_span(uint32_t size_class);

    // Destroys spans whose buffers are all free; idle ones have not been used since the last sweep.
    // If it fails, it has still swept those that it could map.
    Result<> sweep(Sweep which);

    // The second also counts vacant chunks whose memory the kernel did not take back.
    uint64_t bytes_in_spans() const;
    uint64_t committed_bytes() const;

    std::atomic<int64_t> &last_sweep_ns() const { return memory_.control().last_sweep_ns; }
    bool exists(const Span &span) const { return memory_.chunk(span.chunk).use.load() == span.use; }

    // Whether somebody is creating or destroying a span, so that there may soon be room.
    bool spans_changing() const;

    // Maps the headers of the spans that exist now. Call it before recover() or a scan.
    Result<> map_spans() const;

    void recover(MemberId dead);

    // Calls `visit(span)`, for each that is of `kind` and has its headers mapped, until it returns
    // true.
    template <class Visit>
    bool any_span(Visit visit, ChunkUse::Kind kind = ChunkUse::span) const
    {
        for (uint32_t chunk = 0;
             chunk < std::min(memory_.control().extent.load(), memory_.chunks_with_headers());
             chunk++) {
            const Span span{chunk, memory_.chunk(chunk).use};
            if (span.use.kind == kind && span.end_chunk() <= memory_.chunks_in_table() &&
                visit(span))
                return true;
        }
        return false;
    }

    // Calls `visit(index, header, state)` for each buffer.
    template <class Visit>
    void for_each_buffer(Visit visit) const
    {
        any_span([&](const Span &span) {
            for (BufferIndex index = span.begin(); index < span.end(); index++)
                visit(index, memory_.header(index), memory_.header(index).state.load());
            return false;
        });
    }

private:
    // Where the last search for a class ended. It is valid until a span is released.
    struct SearchHint {
        uint32_t chunk;
        uint32_t spans_released;
    };

    uint64_t count_bytes(bool with_retained) const;
    Result<Span> find_and_claim(uint32_t size_class);
    Result<bool> claim(const Span &span);
    Result<> extend_table(uint32_t extent);
    void publish(Span &span);
    void try_destroy(const Span &span);
    void release(const Span &span);
    void retire_headers(const Span &span);
    void set_free(const Span &span, BufferIndex end, MemberId builder);

    const Memory &memory_;
    const MemberId self_;
    std::atomic<uint32_t> spans_made_ = 0;
    Relaxed<SearchHint> hints_[kClassCount]{};
};

} // namespace hdc::pool
