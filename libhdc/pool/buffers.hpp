// SPDX-License-Identifier: GPL-2.0 OR MIT
#pragma once

#include "pool/allocator.hpp"

namespace hdc::pool {

// Buffers, their chains and the references between them. Any thread may call it, on buffers that
// no other thread is using.
class Buffers {
public:
    Buffers(const Memory &memory, Heap &heap, BackgroundTasks &tasks, MemberId self)
        : memory_(memory), heap_(heap), self_(self), allocator_(memory, heap, tasks, self)
    {
    }

    [[gnu::always_inline]] Result<> allocate(size_t size, hdc_buffer &out)
    {
        if (size > HDC_MAX_BUFFER_SIZE) [[unlikely]]
            return fail(EMSGSIZE, "a buffer of %zu bytes is above the fixed limit of 4 GiB", size);
        BufferIndex index;
        HDC_TRY(allocator_.take(std::max<size_t>(size, 1), State::held, index));
        race_detector::synchronize();
        Header &header = memory_.header(index);
        const uint64_t offset = kClasses[header.size_class].offset_of(index);
        out = {handle_of(index, header.state), memory_.data(header.data_tier) + offset, size, size};
        header.size = size;
        header.length = size;
        header.data = offset / HDC_BUFFER_ALIGNMENT;
        header.next = kNoBuffer;
        header.user_lines = 0;
        header.created_ns = memory_.control().records_creation_times ? now_ns() : 0;
        return {};
    }

    // Whether this member holds the buffer, and as the head of its chain.
    [[gnu::always_inline]] bool holds(hdc_handle handle) const
    {
        return memory_.state_if_mapped(index_of(handle)) == held_by(self_, handle);
    }

    [[gnu::always_inline]] Result<> check_head(hdc_handle handle) const
    {
        if (holds(handle)) [[likely]]
            return {};
        HDC_TRY(check_linked(handle));
        return fail_plainly(EINVAL, "the buffer is in another buffer's chain");
    }

    [[gnu::always_inline]] Result<> check(hdc_handle handle) const
    {
        if (!holds(handle)) [[unlikely]]
            HDC_TRY(check_linked(handle));
        return {};
    }

    // The functions below do not check that the caller holds the buffer.

    [[gnu::always_inline]] hdc_buffer describe(BufferIndex index) const
    {
        const Header &header = memory_.header(index);
        return {handle_of(index, header.state), data_of(header), header.size, header.length};
    }

    // The head is freed last, so that after a death the rest of the chain still has a holder.
    [[gnu::always_inline]] void free(BufferIndex head)
    {
        race_detector::synchronize();
        for (BufferIndex index = memory_.header(head).next; index != kNoBuffer;) [[unlikely]]
            release(std::exchange(index, memory_.header(index).next), self_);
        release(head, self_);
    }

    [[gnu::always_inline]] uint64_t chain_length(BufferIndex index) const
    {
        uint64_t length = 0;
        for (; index != kNoBuffer; index = memory_.header(index).next)
            length += memory_.header(index).length;
        return length;
    }

    Result<> set_length(BufferIndex index, size_t length);
    void write_user_data(BufferIndex index, size_t offset, std::span<const std::byte> bytes);
    void read_user_data(BufferIndex index, size_t offset, std::span<std::byte> bytes) const;
    Result<BufferIndex> share(BufferIndex first);
    Result<> append(BufferIndex head, BufferIndex other);
    uint32_t chain_count(BufferIndex head) const;
    Result<BufferIndex> chain_member(BufferIndex head, uint32_t position) const;

    // Copies as much as fits of a chain whose head is in `state`. If the chain is still queued,
    // another member may take it during the copy, and then this gives false.
    bool copy_out(BufferIndex head, State state, const hdc_message &message) const;

    // Frees what `dead` held. Gives false if a count of references cannot be repaired yet.
    // Call Heap::map_spans() first.
    bool recover(MemberId dead);

    static Result<> check_user_range(size_t offset, size_t size)
    {
        if (size > HDC_USER_DATA_SIZE || offset > HDC_USER_DATA_SIZE - size)
            return fail(ERANGE, "%zu bytes at offset %zu go past a buffer's %d bytes of user data",
                        size, offset, HDC_USER_DATA_SIZE);
        return {};
    }

private:
    static uint32_t count_in(uint64_t references) { return static_cast<uint32_t>(references); }

    std::byte *data_of(const Header &header) const
    {
        return memory_.data(header.data_tier) + uint64_t{header.data} * HDC_BUFFER_ALIGNMENT;
    }

    [[gnu::always_inline]] void release(BufferIndex index, MemberId holder)
    {
        Header &header = memory_.header(index);
        const uint32_t size_class = header.size_class;
        // Only a holder of the data can add a reference, so a count of 0 stays 0. The release store
        // pairs with Allocator::try_claim().
        if (size_class != kReferenceClass && count_in(header.references) == 0) [[likely]]
            header.state.store(header.state.load().as(State::free, size_class),
                               std::memory_order_release);
        else
            release_shared(header, holder);
    }

    Result<> check_linked(hdc_handle handle) const;
    std::byte *user_data_of(BufferIndex index) const;

    std::span<const std::byte> valid_user_data(BufferIndex index) const
    {
        return {user_data_of(index), memory_.header(index).user_lines * kCacheLine};
    }

    void link(BufferIndex index, BufferIndex head);
    Result<BufferIndex> refer_to(BufferIndex index);
    void release_shared(Header &header, MemberId holder);
    static void free_if_unreferenced(Header &target);
    bool recount(BufferIndex target);

    const Memory &memory_;
    Heap &heap_;
    const MemberId self_;
    Allocator allocator_;
};

} // namespace hdc::pool
