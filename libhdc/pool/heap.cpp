// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "pool/heap.hpp"

#include "base/cgroup.hpp"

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
    std::byte *data = memory_.data(span.tier()) + span.chunk * kChunkSize;
    if (const Result<> backed = Memory::commit(data, span.shape().used_size()); !backed) {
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
            HDC_TRY(memory_.map_table(next + 1));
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
    return fail_plainly(ENOSPC, "the group's pool has no room");
}

// False if another builder got one of the chunks first.
Result<bool> Heap::claim(const Span &span)
{
    const uint32_t end = span.end_chunk();
    const size_t headers = span.shape().buffers * sizeof(Header);
    HDC_TRY(cgroup::check_room(span.shape().used_size() + headers, cgroup::Demand::needed));
    HDC_TRY(memory_.map_data(end));
    HDC_TRY(extend_table(end));
    HDC_TRY(Memory::commit(&memory_.header(span.begin()), headers));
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
    if (seen < extent) {
        // Only the mapping of the last chunk is sure to have them all.
        Chunk *last = &memory_.chunk(extent - 1);
        HDC_TRY(Memory::commit(last + 1 - (extent - seen), (extent - seen) * sizeof(Chunk)));
    }
    while (seen < extent && !current.compare_exchange_weak(seen, extent)) {
    }
    return {};
}

// The buffers become free only after the span is published, because a stale cursor may point at
// one. The store of `use` publishes the headers, and pairs with the load in any_span().
void Heap::publish(Span &span)
{
    const uint32_t generation =
        memory_.control().first_generation + memory_.chunk(span.chunk).generation;
    for (BufferIndex index = span.begin(); index < span.end(); index++) {
        Header &header = memory_.header(index);
        header.size_class = span.use.size_class;
        header.data_tier = span.tier();
        header.state.store({generation, State::reserved, self_}, std::memory_order_release);
    }
    span.use.kind = ChunkUse::span;
    memory_.chunk(span.chunk).last_seen = UINT32_MAX;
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

Result<> Heap::sweep(Sweep which)
{
    const Result<> mapped = map_spans();
    any_span([&](const Span &span) {
        uint32_t generations = 0;
        for (BufferIndex index = span.begin(); index < span.end(); index++) {
            const State state = memory_.header(index).state;
            if (state.kind() != State::free)
                return false;
            generations += state.generation();
        }
        Relaxed<uint32_t> &last_seen = memory_.chunk(span.chunk).last_seen;
        if (which == Sweep::all_free_spans || last_seen == generations)
            try_destroy(span);
        else
            last_seen = generations;
        return false;
    });
    return mapped;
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
    retire_headers(span);
    uint32_t end = span.chunk + 1;
    while (end < span.end_chunk() && memory_.chunk(end).use.load() == tail_of(span))
        end++;
    const bool retained = !memory_.decommit(span.chunk, end - span.chunk);
    while (end > span.chunk) {
        Chunk &chunk = memory_.chunk(--end);
        chunk.retained = retained;
        chunk.use.store({}, std::memory_order_release);
    }
    memory_.control().spans_released++;
}

// Small buffers' headers take a quarter as much memory as their span, so they go back too, and then
// read as absent. The chunk remembers their generations, which keeps old handles stale.
void Heap::retire_headers(const Span &span)
{
    Relaxed<uint32_t> &latest = memory_.chunk(span.chunk).generation;
    for (BufferIndex index = span.begin(); index < span.end(); index++) {
        std::atomic<State> &word = memory_.header(index).state;
        const State state = word;
        const uint32_t generation = state.generation() - memory_.control().first_generation;
        if (state.kind() != State::absent && static_cast<int32_t>(generation - latest) > 0)
            latest = generation;
        word.store(state.as(State::absent), std::memory_order_release);
    }
    memory_.decommit_headers(span.chunk);
}

uint64_t Heap::bytes_in_spans() const
{
    return count_bytes(false);
}

uint64_t Heap::committed_bytes() const
{
    return count_bytes(true);
}

uint64_t Heap::count_bytes(bool with_retained) const
{
    const uint32_t extent = memory_.control().extent;
    const uint32_t end = memory_.map_table(extent) ? extent : memory_.chunks_in_table();
    uint64_t bytes = 0;
    for (uint32_t number = 0; number < end; number++) {
        const Chunk &chunk = memory_.chunk(number);
        if (chunk.use.load().kind != ChunkUse::vacant || (with_retained && chunk.retained))
            bytes += kChunkSize;
    }
    return bytes;
}

// The extent never shrinks, so after a burst it may lie far beyond the last span.
Result<> Heap::map_spans() const
{
    uint32_t end = memory_.control().extent;
    HDC_TRY(memory_.map_table(end));
    for (; end > memory_.chunks_with_headers(); end--)
        if (const ChunkUse use = memory_.chunk(end - 1).use;
            use.kind == ChunkUse::span || use.kind == ChunkUse::building)
            break;
    return memory_.map_headers(end);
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
