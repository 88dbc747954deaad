// SPDX-License-Identifier: GPL-2.0 OR MIT
#pragma once

#include "base/mutex.hpp"
#include "pool/background_tasks.hpp"
#include "pool/heap.hpp"

#include <memory>
#include <vector>

namespace hdc::pool {

// Finds free buffers. There are no free lists to lose in a crash: a buffer is freed by one store to
// its state, and each member moves a cursor through its spans to find such buffers. They are mostly
// freed in the order of allocation, so the next is usually free and can be prefetched. The cursor
// starts again as soon as enough has come back, so that what a burst has added falls idle and is
// swept. Any thread may call it.
class Allocator {
public:
    Allocator(const Memory &memory, Heap &heap, BackgroundTasks &tasks, MemberId self);

    // Puts a free buffer of at least `size` bytes in the state `kind`, for this member. A size of 0
    // asks for a reference.
    [[gnu::always_inline]] Result<> take(size_t size, State::Kind kind, BufferIndex &index)
    {
        const uint32_t size_class = size ? class_for(size) : kReferenceClass;
        index = cursors_[size_class];
        if (number_of(index) >= kClasses[size_class].buffers || !try_claim(index, size_class, kind))
            [[unlikely]] {
            index = HDC_TRY(search(size, size_class, kind));
            return {};
        }
        cursors_[size_class] = index + 1;
        prefetch(size_class, index + kPrefetchDistance);
        return {};
    }

private:
    static constexpr uint32_t kPrefetchDistance = 8;

    // This member's spans of one class.
    struct SpanList {
        size_t size() const { return passed.size() + ahead.size(); }

        std::vector<Span> passed; // the one under the cursor is last
        std::vector<Span> ahead;  // the next is last
        uint64_t probes = 0;
        uint64_t misses = 0;
        size_t spans_to_add = 0;
    };

    // Pairs with the stores of State::free in Buffers::release() and Heap::set_free().
    [[gnu::always_inline]] bool try_claim(BufferIndex index, uint32_t size_class,
                                          State::Kind kind) const
    {
        std::atomic<State> &word = memory_.header(index).state;
        State state = word;
        return state.is(State::free, size_class) &&
               word.compare_exchange_strong(state, state.next_generation(kind, self_));
    }

    [[gnu::always_inline]] void prefetch(uint32_t size_class, BufferIndex index) const
    {
        const SizeClass &shape = kClasses[size_class];
        if (number_of(index) < shape.buffers) {
            prefetch_for_writing(&memory_.header(index));
            prefetch_for_writing(memory_.data(Memory::tier_of_span(shape, index)) +
                                 shape.offset_of(index));
        }
    }

    Result<BufferIndex> search(size_t size, uint32_t size_class, State::Kind kind);
    uint64_t small_class_bytes() const;
    bool should_rewind(const SpanList &list, const SizeClass &shape) const;
    bool should_grow(SpanList &list, const SizeClass &shape, uint64_t misses_in_a_row) const;
    void move_cursor_to(SpanList &list, const Span &span);
    Result<Span> grow(uint32_t size_class);
    Result<BufferIndex> search_whole_pool(SpanList &list, uint32_t size_class, State::Kind kind);
    Failure pool_failure(int code, const char *problem, size_t size) const;

    const Memory &memory_;
    Heap &heap_;
    BackgroundTasks &tasks_;
    const MemberId self_;
    Relaxed<BufferIndex> cursors_[kClassCount];
    std::atomic<int64_t> growth_before_sweep_;
    std::atomic<uint32_t> classes_used_ = 0;
    Mutex mutexes_[kClassCount];
    std::unique_ptr<SpanList> lists_[kClassCount]; // each under its mutex
};

} // namespace hdc::pool
