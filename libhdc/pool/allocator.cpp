// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "pool/allocator.hpp"

#include <cinttypes>
#include <sched.h>

namespace hdc::pool {
namespace {

constexpr BufferIndex kPastAnySpan = kIndexesPerChunk - 1;

// Up to this much, which a member's classes share, a class grows rather than make its cursor step
// over buffers that are in flight, and does not shrink.
constexpr uint64_t kSmallClassBytes = 4 * kMiB;
constexpr uint64_t kMissesPerHit = 8;
constexpr size_t kRewindSamples = 8;

constexpr int64_t kLeastGrowthBetweenSweeps = 64 * kMiB;
constexpr int64_t kSpanChangeTimeout = 50 * kMillisecond;

} // namespace

Allocator::Allocator(const Memory &memory, Heap &heap, BackgroundTasks &tasks, MemberId self)
    : memory_(memory), heap_(heap), tasks_(tasks), self_(self),
      growth_before_sweep_(kLeastGrowthBetweenSweeps)
{
    std::ranges::fill(cursors_, kPastAnySpan);
}

// It never throws, since a caller may hold the lock of a route.
Result<BufferIndex> Allocator::search(size_t size, uint32_t size_class, State::Kind kind)
try {
    const SizeClass &shape = kClasses[size_class];
    if (shape.chunks > heap_.chunks_for(size_class))
        return pool_failure(EMSGSIZE, "is too small", size);
    const std::lock_guard lock(mutexes_[size_class]);
    if (!lists_[size_class]) {
        lists_[size_class] = std::make_unique<SpanList>();
        classes_used_++;
    }
    SpanList &list = *lists_[size_class];

    for (uint64_t misses = 0;;) {
        const BufferIndex index = cursors_[size_class];
        if (number_of(index) < shape.buffers) {
            cursors_[size_class] = index + 1;
            if (try_claim(index, size_class, kind))
                return index;
            misses++;
            list.misses++;
        } else if (list.size() > 0) {
            if (list.ahead.empty() || should_rewind(list, shape)) {
                list.ahead.insert(list.ahead.end(), list.passed.rbegin(), list.passed.rend());
                list.passed.clear();
            }
            const Span next = list.ahead.back();
            list.ahead.pop_back();
            if (heap_.exists(next))
                move_cursor_to(list, next);
            continue;
        }
        if (!should_grow(list, shape, misses))
            continue;
        const Result<Span> span = grow(size_class);
        if (!span) {
            const Result<BufferIndex> found = search_whole_pool(list, size_class, kind);
            return failed_with(found, ENOSPC) ? pool_failure(ENOMEM, "has no room", size) : found;
        }
        move_cursor_to(list, *span);
        misses = 0;
    }
} catch (const std::bad_alloc &) {
    return fail_plainly(ENOMEM, "out of memory");
}

Failure Allocator::pool_failure(int code, const char *problem, size_t size) const
{
    return fail(code,
                "the group's pool of %" PRIu64 " bytes %s for a buffer of %zu; raise pool_size in "
                "the founder's hdc_group_options",
                uint64_t{memory_.chunk_count()} * kChunkSize, problem, size);
}

uint64_t Allocator::small_class_bytes() const
{
    return std::min(kSmallClassBytes / classes_used_, memory_.chunk_count() * kChunkSize / 64);
}

// Once the first half of the buffers that were passed has come back. The cursor then stays within
// about twice what is in flight. With fewer samples, buffers that are held among free ones would
// keep sending it back to where little is free, and the list would grow.
bool Allocator::should_rewind(const SpanList &list, const SizeClass &shape) const
{
    if (list.passed.empty() || list.passed.size() * shape.span_size() < small_class_bytes())
        return false;
    const size_t half = list.passed.size() * shape.buffers / 2;
    for (size_t sample = kRewindSamples; sample > 0; sample--) {
        const size_t at = half * sample / kRewindSamples;
        const Span &span = list.passed[at / shape.buffers];
        const State state = memory_.header(span.begin() + at % shape.buffers).state;
        if (!state.is(State::free, span.use.size_class))
            return false;
    }
    return true;
}

// A large list grows by a quarter when it has had as many misses as it has buffers, and few hits.
// That bounds both the memory and the probes for each allocation.
bool Allocator::should_grow(SpanList &list, const SizeClass &shape, uint64_t misses_in_a_row) const
{
    const uint64_t capacity = list.size() * shape.buffers;
    if (misses_in_a_row >= capacity ||
        (misses_in_a_row >= kMissesPerHit && list.size() * shape.span_size() < small_class_bytes()))
        list.spans_to_add = std::max<size_t>(list.spans_to_add, 1);
    if (list.misses >= capacity) {
        if (list.probes * kMissesPerHit < list.misses * (kMissesPerHit + 1))
            list.spans_to_add = list.size() / 4 + 1;
        list.probes = list.misses = 0;
    }
    if (list.spans_to_add == 0 || misses_in_a_row < std::min(capacity, kMissesPerHit))
        return false;
    list.spans_to_add--;
    return true;
}

void Allocator::move_cursor_to(SpanList &list, const Span &span)
{
    list.passed.push_back(span);
    list.probes += span.shape().buffers;
    cursors_[span.use.size_class] = span.begin();
    for (uint32_t ahead = 0; ahead <= kPrefetchDistance; ahead++)
        prefetch(span.use.size_class, span.begin() + ahead);
}

// Sweeping as the pool grows lets memory that one size has freed serve another.
Result<Span> Allocator::grow(uint32_t size_class)
{
    const auto size = static_cast<int64_t>(kClasses[size_class].span_size());
    growth_before_sweep_ -= size;
    if (growth_before_sweep_ < 0) {
        std::ignore = heap_.sweep(Heap::Sweep::idle_spans);
        const auto committed = static_cast<int64_t>(heap_.bytes_in_spans());
        growth_before_sweep_ = std::max(kLeastGrowthBetweenSweeps, committed / 2);
    }
    const Span span = HDC_TRY(heap_.create_span(size_class));
    tasks_.request(BackgroundTasks::sweep_pool);
    return span;
}

// The pool or the process is at a limit, so take a free buffer from any member's span, or destroy
// free spans for room.
Result<BufferIndex> Allocator::search_whole_pool(SpanList &list, uint32_t size_class,
                                                 State::Kind kind)
{
    // A larger buffer may stand in for one of whole pages only if it starts on a page too.
    const bool whole_pages =
        size_class != kReferenceClass && kClasses[size_class].capacity % page_size() == 0;
    const uint64_t misalignment = whole_pages ? page_size() - 1 : 0;
    BufferIndex index = kNoBuffer;
    const auto claim_in = [&](const Span &span) {
        for (index = span.begin(); index < span.end(); index++)
            if (memory_.header(index).state.load().kind() == State::free &&
                (span.shape().offset_of(index) & misalignment) == 0 &&
                memory_.map_data(span.end_chunk()) && try_claim(index, span.use.size_class, kind))
                return true;
        return false;
    };
    const auto claim_equal = [&](const Span &span) {
        if (span.use.size_class != size_class || !claim_in(span))
            return false;
        cursors_[size_class] = index + 1;
        return true;
    };
    const auto claim_larger = [&](const Span &span) {
        return size_class != kReferenceClass && span.use.size_class > size_class && claim_in(span);
    };

    list.spans_to_add = 0;
    for (Deadline timeout(kSpanChangeTimeout);; sched_yield()) {
        const uint32_t released = memory_.control().spans_released;
        std::ignore = heap_.map_spans();
        const bool were_changing = heap_.spans_changing();
        if (heap_.any_span(claim_equal))
            return index;
        std::ignore = heap_.sweep(Heap::Sweep::all_free_spans);
        const Result<Span> span = grow(size_class);
        if (span)
            move_cursor_to(list, *span);
        else if (heap_.any_span(claim_larger))
            return index;
        else if (!(were_changing || heap_.spans_changing() ||
                   released != memory_.control().spans_released) ||
                 timeout.passed())
            return Failure(span.error());
        if (span && claim_equal(*span))
            return index;
    }
}

} // namespace hdc::pool
