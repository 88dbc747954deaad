// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "session/block_pool.hpp"

namespace hdc {
namespace {

// Memory is committed and given back in these.
constexpr size_t kChunk = kLargestPage;

} // namespace

BlockPool::BlockPool(Channel &channel)
    : channel_(channel), bulk_size_(bulk_size_for(channel.settings.max_message_size)),
      arena_(bulk_size_), tokens_(channel.info.id)
{
}

Result<bool> BlockPool::make_room(size_t size, bool rotate)
{
    if (has_idle(size, rotate))
        return true;
    const size_t bytes = footprint(size);
    std::optional<size_t> start = find_place(bytes);
    // A stream of one size may grow to a whole round. Otherwise fresh memory is the last resort.
    const bool streaming = std::exchange(last_carved_, bytes) == bytes && (rotate || !conversing());
    if (start && streaming && *start + bytes <= kCollectInterval)
        std::ignore = commit(*start, *start + bytes);
    if (!start || !committed(*start, *start + bytes)) {
        HDC_TRY(collect_or_fail());
        if (has_idle(size))
            return true;
        start = find_place(bytes);
        if (!start && with_peer_ == 0)
            return fail_plainly(ENOBUFS, "this end's own loans leave no room for another block");
        if (!start)
            return false;
        HDC_TRY(commit(*start, *start + bytes));
    }
    if (unused_.empty())
        add_block();
    const uint16_t index = unused_.pop();
    arena_.take(*start, bytes);
    blocks_[index] = {.offset = *start, .footprint = bytes};
    idle_.push(index);
    return true;
}

Result<bool> BlockPool::window_admits(size_t size)
{
    if (bytes_sent_ - bytes_taken_ <= window_for(size))
        return true;
    bytes_taken_ = channel_.peer.block_bytes_taken.load(std::memory_order_acquire);
    if (bytes_taken_ > bytes_sent_)
        return channel_.protocol_error("it claims to have taken blocks that were never sent");
    if (bytes_sent_ - bytes_taken_ <= window_for(size))
        return true;
    // There is time to spare, and a faulty peer should not be waited for.
    HDC_TRY(collect_or_fail());
    return false;
}

bool BlockPool::window_full(size_t size) const
{
    const uint64_t taken = channel_.peer.block_bytes_taken.load(std::memory_order_acquire);
    return taken <= bytes_sent_ && bytes_sent_ - taken > window_for(size);
}

bool BlockPool::exhausted(size_t size)
{
    return collect() && with_peer_ > 0 && !has_idle(size) && !find_place(footprint(size));
}

Result<> BlockPool::collect_or_fail()
{
    if (!collect())
        return channel_.protocol_error("it released a block that it does not hold");
    return {};
}

void BlockPool::trim()
{
    if (chunk_committed_.empty() || !collect())
        return;
    dissolve_idle();
    for (const Arena::Extent &extent : arena_.free_extents()) {
        const size_t first = round_up(extent.start, kChunk) / kChunk;
        const size_t end = std::min(extent.end / kChunk, chunk_committed_.size());
        if (first >= end)
            continue;
        channel_.link->discard(bulk_ + first * kChunk, (end - first) * kChunk);
        for (size_t chunk = first; chunk < end; chunk++)
            chunk_committed_[chunk] = false;
        committed_prefix_ = std::min(committed_prefix_, first * kChunk);
    }
}

Result<> BlockPool::commit(size_t start, size_t end)
{
    if (committed(start, end))
        return {};
    HDC_TRY(channel_.link->map_bulk(Side::own, bulk_size_));
    bulk_ = channel_.link->bulk(Side::own);
    const size_t first = start / kChunk;
    const size_t last = round_up(end, kChunk) / kChunk;
    if (chunk_committed_.size() < last)
        chunk_committed_.resize(last);
    Result<> backed = channel_.link->commit(bulk_ + first * kChunk, (last - first) * kChunk);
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

std::optional<size_t> BlockPool::find_place(size_t bytes)
{
    dissolve_idle();
    if (unused_.empty() && blocks_.size() == HDC_MAX_BLOCKS)
        return std::nullopt;
    return arena_.find(bytes);
}

void BlockPool::dissolve_idle()
{
    while (!idle_.empty()) {
        const uint16_t index = idle_.pop();
        arena_.give_back(blocks_[index].offset, blocks_[index].footprint);
        unused_.push(index);
    }
}

// Everything that a later release needs is allocated here, so that releasing cannot fail.
void BlockPool::add_block()
{
    const size_t index = blocks_.size();
    arena_.prepare_for(index + 1);
    unused_.prepare_for(index + 1);
    idle_.prepare_for(index + 1);
    groups_.resize(index / kBlocksPerGroup + 1);
    blocks_.emplace_back();
    unused_.push(index);
}

} // namespace hdc
