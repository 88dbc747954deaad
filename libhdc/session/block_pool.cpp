// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "session/block_pool.hpp"

#include <bit>

namespace hdc {
namespace {

// Memory is committed and given back in these.
constexpr size_t kChunk = kLargestPage;

// Collecting costs a cache miss, so it waits until this much has been taken.
constexpr size_t kCollectInterval = 64 * kKiB;

constexpr size_t kBlocksPerGroup = 64;

constexpr size_t footprint(size_t size)
{
    return round_up(std::max<size_t>(size, 1), kFalseSharingRange);
}

} // namespace

BlockPool::BlockPool(Channel &channel)
    : channel_(channel), bulk_size_(bulk_size_for(channel.settings.max_message_size)),
      arena_(bulk_size_), tokens_(channel.info.id)
{
}

Result<bool> BlockPool::make_room(size_t size)
{
    const size_t bytes = footprint(size);
    std::optional<size_t> start;
    if (taken_since_collect_ < kCollectInterval && !unused_.empty())
        start = arena_.find(bytes);
    if (!start || !committed(*start, *start + bytes)) {
        HDC_TRY(collect());
        if (unused_.empty() && blocks_.size() < HDC_MAX_BLOCKS)
            add_block();
        start = unused_.empty() ? std::nullopt : arena_.find(bytes);
        if (!start && unused_.size() + lent_ == blocks_.size())
            return fail_plainly(ENOBUFS, "this end's own loans leave no room for another block");
        if (!start)
            return false;
        HDC_TRY(commit(*start, *start + bytes));
    }
    found_ = *start;
    return true;
}

hdc_loan BlockPool::take(size_t size)
{
    const size_t index = unused_.back();
    unused_.pop_back();
    arena_.take(found_, footprint(size));
    taken_since_collect_ += footprint(size);
    lent_++;
    blocks_[index] = {found_, size, tokens_.issue(index)};
    return {channel_.link->bulk(Side::own) + found_, size, blocks_[index].token};
}

bool BlockPool::lent(const hdc_loan &loan) const
{
    const size_t index = Tokens::index_of(loan.token);
    return loan.token != 0 && index < blocks_.size() && blocks_[index].token == loan.token &&
           blocks_[index].size == loan.size &&
           channel_.link->bulk(Side::own) + blocks_[index].offset == loan.data;
}

void BlockPool::give_back(const hdc_loan &loan)
{
    const size_t index = Tokens::index_of(loan.token);
    blocks_[index].token = 0;
    lent_--;
    release(index);
}

BlockNote BlockPool::hand_over(const hdc_loan &loan, size_t size)
{
    const size_t index = Tokens::index_of(loan.token);
    blocks_[index].token = 0;
    lent_--;
    groups_[index / kBlocksPerGroup].with_peer |= 1ULL << index % kBlocksPerGroup;
    bytes_sent_ += size;
    return {blocks_[index].offset, static_cast<uint32_t>(size), static_cast<uint32_t>(index)};
}

bool BlockPool::window_admits(size_t size)
{
    const size_t window = std::max(channel_.settings.send_window, 2 * size);
    if (bytes_sent_ - bytes_taken_ > window - size)
        bytes_taken_ = channel_.peer.block_bytes_taken.load(std::memory_order_acquire);
    return bytes_sent_ - bytes_taken_ <= window - size;
}

void BlockPool::trim()
{
    if (chunk_committed_.empty() || !collect())
        return;
    for (const Arena::Extent &extent : arena_.free_extents()) {
        const size_t first = round_up(extent.start, kChunk) / kChunk;
        const size_t end = std::min(extent.end / kChunk, chunk_committed_.size());
        if (first >= end)
            continue;
        channel_.link->discard(channel_.link->bulk(Side::own) + first * kChunk,
                               (end - first) * kChunk);
        for (size_t chunk = first; chunk < end; chunk++)
            chunk_committed_[chunk] = false;
        committed_prefix_ = std::min(committed_prefix_, first * kChunk);
    }
}

Result<> BlockPool::collect()
{
    taken_since_collect_ = 0;
    for (size_t number = 0; number < groups_.size(); number++) {
        Group &group = groups_[number];
        if (group.with_peer == 0)
            continue;
        // Pairs with Receiver::return_block(): the peer has finished reading these blocks.
        const uint64_t returned = channel_.peer.returned[number].load(std::memory_order_acquire);
        uint64_t released = returned ^ group.returned;
        if (released & ~group.with_peer)
            return channel_.protocol_error("it released a block that it does not hold");
        group = {group.with_peer & ~released, returned};
        for (; released; released &= released - 1)
            release(number * kBlocksPerGroup + std::countr_zero(released));
    }
    return {};
}

Result<> BlockPool::commit(size_t start, size_t end)
{
    if (committed(start, end))
        return {};
    HDC_TRY(channel_.link->map_bulk(Side::own, bulk_size_));
    const size_t first = start / kChunk;
    const size_t last = round_up(end, kChunk) / kChunk;
    if (chunk_committed_.size() < last)
        chunk_committed_.resize(last);
    const Result<> backed = channel_.link->commit(channel_.link->bulk(Side::own) + first * kChunk,
                                                  (last - first) * kChunk);
    if (!backed) {
        // Keep neither the part that was backed nor idle blocks that press on the same limit.
        trim();
        return backed;
    }
    for (size_t chunk = first; chunk < last; chunk++)
        chunk_committed_[chunk] = true;
    while (committed_prefix_ / kChunk < chunk_committed_.size() &&
           chunk_committed_[committed_prefix_ / kChunk])
        committed_prefix_ += kChunk;
    return {};
}

bool BlockPool::committed(size_t start, size_t end) const
{
    for (size_t at = std::max(start / kChunk * kChunk, committed_prefix_); at < end; at += kChunk)
        if (at / kChunk >= chunk_committed_.size() || !chunk_committed_[at / kChunk])
            return false;
    return true;
}

// Everything that a later release needs is allocated here, so that releasing cannot fail.
void BlockPool::add_block()
{
    const size_t index = blocks_.size();
    arena_.prepare_for(index + 1);
    if (unused_.capacity() <= index)
        unused_.reserve(2 * index + 1);
    groups_.resize(index / kBlocksPerGroup + 1);
    blocks_.emplace_back();
    unused_.push_back(static_cast<uint16_t>(index));
}

void BlockPool::release(size_t index)
{
    arena_.give_back(blocks_[index].offset, footprint(blocks_[index].size));
    unused_.push_back(static_cast<uint16_t>(index));
}

} // namespace hdc
