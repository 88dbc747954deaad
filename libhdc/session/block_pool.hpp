// SPDX-License-Identifier: GPL-2.0 OR MIT
#pragma once

#include "session/arena.hpp"
#include "session/block_table.hpp"
#include "session/channel.hpp"

#include <bit>

namespace hdc {

// The blocks of this end's bulk. Each is lent to the user, with the peer, or idle: back from one of
// those and kept whole for the next request of its size. One thread at a time may call it.
class BlockPool {
public:
    explicit BlockPool(Channel &channel);

    // Either says whether take() can follow. The first only looks for an idle block. The second
    // also carves one and commits it, and fails with ENOBUFS if no release by the peer could help.
    // A conversation takes the block that came back last, unless asked to `rotate` as a stream
    // does.
    [[gnu::always_inline]] bool has_idle(size_t size, bool rotate = false)
    {
        // Collecting costs a cache miss, which a stream spreads over many blocks.
        if (idle_.empty() &&
            (taken_since_collect_ >= kCollectInterval || (conversing() && !rotate)))
            collect();
        return !idle_.empty() && blocks_[idle_.top()].footprint == footprint(size);
    }

    Result<bool> make_room(size_t size, bool rotate = false);

    [[gnu::always_inline]] void take(size_t size, hdc_loan &loan)
    {
        const size_t index = idle_.pop();
        Block &block = blocks_[index];
        taken_since_collect_ += std::max(block.footprint, kLeastCharge);
        loan.data = bulk_ + block.offset;
        loan.size = block.size = size;
        loan.token = block.token = tokens_.issue(index);
    }

    [[gnu::always_inline]] bool lent(const hdc_loan &loan) const
    {
        const size_t index = Tokens::index_of(loan.token);
        return loan.token != 0 && index < blocks_.size() && blocks_[index].token == loan.token &&
               blocks_[index].size == loan.size && bulk_ + blocks_[index].offset == loan.data;
    }

    void give_back(const hdc_loan &loan)
    {
        blocks_[Tokens::index_of(loan.token)].token = 0;
        idle_.push(Tokens::index_of(loan.token));
    }

    // Ends a loan too. A copied message counts against the send window.
    [[gnu::always_inline]] BlockNote mark_sent(const hdc_loan &loan, size_t size, bool copied)
    {
        const size_t index = Tokens::index_of(loan.token);
        blocks_[index].token = 0;
        groups_[index / kBlocksPerGroup].with_peer |= 1ULL << index % kBlocksPerGroup;
        with_peer_++;
        received_ = received();
        bytes_sent_ += copied ? size : 0;
        return {blocks_[index].offset, static_cast<uint32_t>(size), static_cast<uint16_t>(index),
                copied};
    }

    // Whether this end has received anything since it last handed over a block.
    [[gnu::always_inline]] bool conversing() const { return received() != received_; }

    // Whether the peer is far enough along for another copied message.
    Result<bool> window_admits(size_t size);

    // Whether window_admits() and make_room() would say no, rather than say yes or fail. Neither
    // allocates nor commits memory.
    bool window_full(size_t size) const;
    bool exhausted(size_t size);

    void trim();

private:
    // A stream goes round this much memory, or 1024 small blocks. Writing is faster once a block
    // has left both cores' own caches.
    static constexpr size_t kCollectInterval = 2 * kMiB;
    static constexpr size_t kLeastCharge = kCollectInterval / 1024;
    static constexpr size_t kBlocksPerGroup = 64;

    struct Block {
        size_t offset = 0;
        size_t footprint = 0;
        size_t size = 0;
        uint64_t token = 0; // nonzero while lent
    };

    // One bit for each block.
    struct Group {
        uint64_t with_peer = 0;
        uint64_t returned = 0; // the peer's bits, as last seen
    };

    static constexpr size_t footprint(size_t size)
    {
        return round_up(std::max<size_t>(size, 1), kFalseSharingRange);
    }

    // How many bytes may lie unread ahead of a copied message.
    size_t window_for(size_t size) const
    {
        return std::max(channel_.settings.send_window, 2 * size) - size;
    }

    uint64_t received() const { return read_counter(channel_.own.recv.messages); }

    // Makes idle what the peer has released. False if it has released what it does not hold.
    [[gnu::always_inline]] bool collect()
    {
        taken_since_collect_ = 0;
        // From the top down, so that blocks come round in the same order each time.
        for (size_t number = groups_.size(); number-- > 0;) {
            Group &group = groups_[number];
            // Pairs with Receiver::return_block(): the peer has finished reading these blocks.
            const uint64_t returned =
                channel_.peer.returned[number].load(std::memory_order_acquire);
            uint64_t released = returned ^ group.returned;
            if (released & ~group.with_peer) [[unlikely]]
                return false;
            group.with_peer ^= released;
            group.returned = returned;
            for (; released; with_peer_--) {
                const int highest = 63 - std::countl_zero(released);
                released ^= 1ULL << highest;
                idle_.push(number * kBlocksPerGroup + highest);
            }
        }
        return true;
    }

    Result<> collect_or_fail();
    std::optional<size_t> find_place(size_t bytes);
    void dissolve_idle();
    Result<> commit(size_t start, size_t end);
    bool committed(size_t start, size_t end) const;
    void add_block();

    Channel &channel_;
    const size_t bulk_size_;
    Arena arena_;
    Tokens tokens_;
    std::byte *bulk_ = nullptr;
    std::vector<Block> blocks_;
    std::vector<Group> groups_;
    IndexStack idle_;
    IndexStack unused_; // entries of blocks_ that have no memory
    size_t with_peer_ = 0;
    size_t last_carved_ = 0;
    size_t taken_since_collect_ = 0;
    uint64_t received_ = 0;
    uint64_t bytes_sent_ = 0;
    uint64_t bytes_taken_ = 0;
    std::vector<bool> chunk_committed_;
    size_t committed_prefix_ = 0;
};

} // namespace hdc
