// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "pool/heap.hpp"

#include <cinttypes>

namespace hdc::pool {
namespace {

ChunkUse tail_of(const Span &span)
{
    return {.kind = ChunkUse::tail, .size_class = 0, .link = span.chunk, .serial = 0};
}

} // namespace

Result<Span> Heap::create_span(uint32_t size_class)
{
    Span span = HDC_TRY(find_and_claim(size_class));
    const SizeClass &shape = span.shape();
    std::byte *data = memory_.pool() + span.chunk * kChunkSize;
    if (const Result<> backed = Memory::commit(data, shape.buffers * shape.stride); !backed) {
        release(span);
        return Failure(backed.error());
    }
    publish(span);
    return span;
}

Result<Span> Heap::find_and_claim(uint32_t size_class)
{
    const Control &control = memory_.control();
    const uint32_t needed = kClasses[size_class].chunks;
    const uint32_t released = control.spans_released.load();
    const SearchHint hint = hints_[size_class];
    Span span{
        .chunk = hint.spans_released == released ? hint.chunk : 0,
        .use = {ChunkUse::building, size_class, self_, spans_made_++},
    };
    for (uint32_t next = span.chunk; span.chunk + needed <= chunks_for(size_class);) {
        if (next < span.chunk + needed && next < control.extent.load()) {
            if (memory_.chunk(next++).use.load().kind != ChunkUse::vacant)
                span.chunk = next;
        } else if (HDC_TRY(claim(span))) {
            hints_[size_class] = SearchHint{span.chunk + needed, released};
            return span;
        } else {
            next = ++span.chunk;
        }
    }
    hints_[size_class] = SearchHint{span.chunk, released};
    return fail(ENOMEM, "the group's pool of %" PRIu64 " bytes has no room",
                uint64_t{memory_.chunk_count()} * kChunkSize);
}

// False if another builder got one of the chunks first.
Result<bool> Heap::claim(const Span &span)
{
    const uint32_t end = span.chunk + span.shape().chunks;
    HDC_TRY(extend_table(end));
    HDC_TRY(Memory::commit(&memory_.header(span.begin()), span.shape().buffers * sizeof(Header)));
    for (uint32_t chunk = span.chunk; chunk < end; chunk++) {
        ChunkUse vacant{};
        const bool first = chunk == span.chunk;
        if (memory_.chunk(chunk).use.compare_exchange_strong(vacant,
                                                             first ? span.use : tail_of(span)))
            continue;
        if (!first)
            release(span);
        return false;
    }
    return true;
}

Result<> Heap::extend_table(uint32_t extent)
{
    std::atomic<uint32_t> &current = memory_.control().extent;
    uint32_t seen = current.load();
    if (seen < extent)
        HDC_TRY(Memory::commit(&memory_.chunk(seen), (extent - seen) * sizeof(Chunk)));
    while (seen < extent && !current.compare_exchange_weak(seen, extent)) {
    }
    return {};
}

// The buffers become free only after the span is published, because a stale cursor may point at
// one. The store of `use` publishes the headers, and pairs with the load in any_span().
void Heap::publish(Span &span)
{
    for (BufferIndex index = span.begin(); index < span.end(); index++) {
        Header &header = memory_.header(index);
        header.size_class = span.use.size_class;
        const uint32_t generation =
            header.state.load().generation() ?: memory_.control().first_generation;
        header.state.store({generation, State::reserved, self_}, std::memory_order_release);
    }
    span.use.kind = ChunkUse::span;
    memory_.chunk(span.chunk).last_seen = UINT64_MAX;
    memory_.chunk(span.chunk).use.store(span.use);
    set_free(span, span.end(), self_);
}

// The release stores pair with Allocator::try_claim().
void Heap::set_free(const Span &span, BufferIndex end, MemberId builder)
{
    for (BufferIndex index = span.begin(); index < end; index++) {
        Header &header = memory_.header(index);
        if (const State state = header.state; state.is(State::reserved, builder))
            header.state.store(state.as(State::free, header.size_class), std::memory_order_release);
    }
}

uint64_t Heap::sweep(Sweep which)
{
    any_span([&](const Span &span) {
        uint64_t generations = 0;
        for (BufferIndex index = span.begin(); index < span.end(); index++) {
            const State state = memory_.header(index).state;
            if (state.kind() != State::free)
                return false;
            generations += state.generation();
        }
        Relaxed<uint64_t> &last_seen = memory_.chunk(span.chunk).last_seen;
        if (which == Sweep::all_free_spans || last_seen == generations)
            try_destroy(span);
        else
            last_seen = generations;
        return false;
    });
    return committed_bytes();
}

void Heap::try_destroy(const Span &span)
{
    BufferIndex end = span.begin();
    for (; end < span.end(); end++) {
        std::atomic<State> &word = memory_.header(end).state;
        State state = word.load().as(State::free, span.use.size_class);
        if (!word.compare_exchange_strong(state, state.as(State::reserved, self_)))
            break;
    }
    ChunkUse use = span.use;
    const ChunkUse mine{ChunkUse::building, use.size_class, self_, use.serial};
    if (end == span.end() && memory_.chunk(span.chunk).use.compare_exchange_strong(use, mine))
        release(span);
    else
        set_free(span, end, self_);
}

// Undoes a whole or partial span. The first chunk is vacated last, so recover() can repeat this
// after a death. The release stores to the chunks pair with the compare-exchange in claim().
void Heap::release(const Span &span)
{
    for (BufferIndex index = span.begin(); index < span.end(); index++) {
        std::atomic<State> &state = memory_.header(index).state;
        state.store(state.load().as(State::absent), std::memory_order_release);
    }
    uint32_t end = span.chunk + 1;
    while (end < span.chunk + span.shape().chunks && memory_.chunk(end).use.load() == tail_of(span))
        end++;
    Memory::decommit(memory_.pool() + span.chunk * kChunkSize, (end - span.chunk) * kChunkSize);
    while (end > span.chunk)
        memory_.chunk(--end).use.store({}, std::memory_order_release);
    memory_.control().spans_released++;
}

uint64_t Heap::committed_bytes() const
{
    uint64_t bytes = 0;
    any_span([&](const Span &span) {
        bytes += span.shape().span_size();
        return false;
    });
    return bytes;
}

bool Heap::spans_changing() const
{
    return any_span([&](const Span &span) {
               return memory_.header(span.end() - 1).state.load().kind() == State::reserved ||
                      memory_.header(span.begin()).state.load().kind() == State::reserved;
           }) ||
           any_span([](const Span &) { return true; }, ChunkUse::building);
}

void Heap::recover(MemberId dead)
{
    const auto release_if_abandoned = [&](const Span &span) {
        if (span.use.link == dead)
            release(span);
        return false;
    };
    any_span(release_if_abandoned, ChunkUse::building);
    any_span([&](const Span &span) {
        set_free(span, span.end(), dead);
        return false;
    });
    // It may have died between releasing a span and counting the release.
    memory_.control().spans_released++;
}

} // namespace hdc::pool
