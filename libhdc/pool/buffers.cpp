// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "pool/buffers.hpp"

#include <cinttypes>
#include <cstring>

namespace hdc::pool {
namespace {

// Reads as if `from` went on with zeros.
void copy_padded(std::span<const std::byte> from, size_t offset, std::span<std::byte> to)
{
    from = from.subspan(std::min(offset, from.size()));
    const size_t stored = std::min(from.size(), to.size());
    std::copy_n(from.begin(), stored, to.begin());
    std::ranges::fill(to.subspan(stored), std::byte{0});
}

} // namespace

Result<> Buffers::check_linked(hdc_handle handle) const
{
    const BufferIndex index = index_of(handle);
    const State state = memory_.state_if_mapped(index);
    if (state.kind() == State::linked && handle_of(index, state) == handle &&
        memory_.state_if_mapped(state.detail()).is(State::held, self_))
        return {};
    return fail_plainly(ESTALE, "the handle is not that of a buffer which this member holds");
}

Result<> Buffers::set_length(BufferIndex index, size_t length)
{
    Header &header = memory_.header(index);
    if (length > header.size)
        return fail(EINVAL, "a length of %zu is more than the buffer's %" PRIu64 " bytes", length,
                    uint64_t{header.size});
    header.length = length;
    return {};
}

std::byte *Buffers::user_data_of(BufferIndex index) const
{
    const SizeClass &shape = kClasses[memory_.header(index).size_class];
    return memory_.data(Memory::tier_of_span(shape, index)) + shape.user_offset_of(index);
}

void Buffers::write_user_data(BufferIndex index, size_t offset, std::span<const std::byte> bytes)
{
    if (bytes.empty())
        return;
    Header &header = memory_.header(index);
    std::byte *area = user_data_of(index);
    size_t lines = header.user_lines;
    for (; lines * kCacheLine < offset + bytes.size(); lines++)
        std::memset(area + lines * kCacheLine, 0, kCacheLine);
    header.user_lines = lines;
    std::ranges::copy(bytes, area + offset);
}

void Buffers::read_user_data(BufferIndex index, size_t offset, std::span<std::byte> bytes) const
{
    copy_padded(valid_user_data(index), offset, bytes);
}

bool Buffers::copy_out(BufferIndex head, State state, const hdc_message &message) const
{
    // As in a seqlock: read, fence, check the state. Pairs with the state change of whoever takes
    // the buffer, which comes before that member's writes.
    const auto unchanged = [&] {
        load_fence();
        return memory_.header(head).state.load() == state;
    };
    if (message.user_size > 0) {
        const std::span<const std::byte> valid = valid_user_data(head);
        if (!unchanged())
            return false;
        copy_padded(valid, 0, {static_cast<std::byte *>(message.user_data), message.user_size});
    }
    size_t done = 0;
    for (BufferIndex index = head; index != kNoBuffer && done < message.capacity;) {
        const Header &header = memory_.header(index);
        const std::byte *data = data_of(header);
        const size_t size = std::min<size_t>(header.length, message.capacity - done);
        index = header.next;
        if (!unchanged())
            return false;
        std::memcpy(static_cast<std::byte *>(message.data) + done, data, size);
        done += size;
    }
    return unchanged();
}

// The release store pairs with the loads of the state in check_linked() and recover().
void Buffers::link(BufferIndex index, BufferIndex head)
{
    std::atomic<State> &state = memory_.header(index).state;
    state.store(state.load().as(State::linked, head), std::memory_order_release);
}

Result<> Buffers::append(BufferIndex head, BufferIndex other)
{
    if (head == other)
        return fail_plainly(ELOOP, "a buffer cannot be appended to itself");
    const uint32_t count = chain_count(head);
    if (const uint32_t total = count + chain_count(other); total > HDC_MAX_CHAIN)
        return fail(E2BIG, "a chain of %u buffers is above the fixed limit of %d", total,
                    HDC_MAX_CHAIN);
    // `other` is relinked last, so that at every step each buffer names a head that is held.
    for (BufferIndex index = other; (index = memory_.header(index).next) != kNoBuffer;)
        link(index, head);
    link(other, head);
    memory_.header(*chain_member(head, count - 1)).next = other;
    return {};
}

uint32_t Buffers::chain_count(BufferIndex head) const
{
    uint32_t count = 0;
    for (BufferIndex index = head; index != kNoBuffer; index = memory_.header(index).next)
        count++;
    return count;
}

Result<BufferIndex> Buffers::chain_member(BufferIndex head, uint32_t position) const
{
    if (position >= HDC_MAX_CHAIN)
        return fail_plainly(EINVAL, "an index into a chain is below 128");
    BufferIndex index = head;
    for (; position > 0 && index != kNoBuffer; position--)
        index = memory_.header(index).next;
    if (index == kNoBuffer)
        return fail_plainly(ENOENT, "the chain is not that long");
    return index;
}

Result<BufferIndex> Buffers::share(BufferIndex first)
{
    const BufferIndex head = HDC_TRY(refer_to(first));
    BufferIndex last = head;
    for (BufferIndex index = first; (index = memory_.header(index).next) != kNoBuffer;) {
        const Result<BufferIndex> reference = refer_to(index);
        if (!reference) {
            free(head);
            return reference;
        }
        link(*reference, head);
        memory_.header(std::exchange(last, *reference)).next = *reference;
    }
    return head;
}

} // namespace hdc::pool
