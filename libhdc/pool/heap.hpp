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

    // The new span's buffers are free. Fails with ENOMEM.
    Result<Span> create_span(uint32_t size_class);

    // Destroys spans whose buffers are all free; idle ones have not been used since the last sweep.
    // Returns how many bytes stay committed.
    uint64_t sweep(Sweep which);

    uint64_t committed_bytes() const;
    std::atomic<int64_t> &last_sweep_ns() const { return memory_.control().last_sweep_ns; }
    bool exists(const Span &span) const { return memory_.chunk(span.chunk).use.load() == span.use; }

    // Whether somebody is creating or destroying a span, so that there may soon be room.
    bool spans_changing() const;

    void recover(MemberId dead);

    // Calls `visit(span)`, for each that is of `kind`, until it returns true.
    template <class Visit>
    bool any_span(Visit visit, ChunkUse::Kind kind = ChunkUse::span) const
    {
        for (uint32_t chunk = 0; chunk < memory_.control().extent.load(); chunk++)
            if (const ChunkUse use = memory_.chunk(chunk).use; use.kind == kind)
                if (visit(Span{chunk, use}))
                    return true;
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

    Result<Span> find_and_claim(uint32_t size_class);
    Result<bool> claim(const Span &span);
    Result<> extend_table(uint32_t extent);
    void publish(Span &span);
    void try_destroy(const Span &span);
    void release(const Span &span);
    void set_free(const Span &span, BufferIndex end, MemberId builder);

    const Memory &memory_;
    const MemberId self_;
    std::atomic<uint32_t> spans_made_ = 0;
    Relaxed<SearchHint> hints_[kClassCount]{};
};

} // namespace hdc::pool
