// SPDX-License-Identifier: GPL-2.0 OR MIT
#pragma once

#include "session/block_table.hpp"
#include "session/channel.hpp"
#include "session/own_extents.hpp"
#include "session/send_window.hpp"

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

    // Says when the blocks that are taken from now on were used.
    void set_time(int64_t now) { now_ = now; }

    [[gnu::always_inline]] void take(size_t size, hdc_loan &loan)
    {
        const size_t index = idle_.pop();
        Block &block = blocks_[index];
        taken_since_collect_ += std::max(block.footprint, kLeastCounted);
        block.used_at = now_;
        loan.data = block.data;
        loan.size = block.size = size;
        loan.token = block.token = tokens_.issue(index);
    }

    [[gnu::always_inline]] bool lent(const hdc_loan &loan) const
    {
        const size_t index = Tokens::index_of(loan.token);
        return loan.token != 0 && index < blocks_.size() && blocks_[index].token == loan.token &&
               blocks_[index].size == loan.size && blocks_[index].data == loan.data;
    }

    void give_back(const hdc_loan &loan)
    {
        blocks_[Tokens::index_of(loan.token)].token = 0;
        idle_.push(Tokens::index_of(loan.token));
    }

    // Ends a loan too. All of the block counts against the window, however much of it is sent.
    [[gnu::always_inline]] BlockNote mark_sent(const hdc_loan &loan, size_t size, BlockKind kind)
    {
        const size_t index = Tokens::index_of(loan.token);
        Block &block = blocks_[index];
        block.token = 0;
        groups_[index / kBlocksPerGroup].with_peer |= 1ULL << index % kBlocksPerGroup;
        with_peer_++;
        received_ = received();
        window(kind).add(block.size);
        return {.place = block.place,
                .offset = block.spot.offset,
                .size = static_cast<uint32_t>(size),
                .index = static_cast<uint16_t>(index),
                .extent = block.spot.extent,
                .charge = static_cast<uint32_t>(block.size) & INT32_MAX,
                .lent = kind == BlockKind::lent};
    }

    // Whether this end has received anything since it last handed over a block.
    [[gnu::always_inline]] bool conversing() const { return received() != received_; }

    // Whether the peer is far enough along for another block. The second also checks its claims.
    [[gnu::always_inline]] bool window_has_room(BlockKind kind, size_t size)
    {
        SendWindow &own = window(kind);
        return own.admits(size) || (own.refresh() && own.admits(size));
    }

    Result<bool> window_admits(BlockKind kind, size_t size);

    // Whether window_admits() or make_room() would say no, rather than say yes or fail. It neither
    // allocates nor commits memory.
    bool would_wait(BlockKind kind, size_t size);

    size_t committed_bytes() const { return extents_.bytes(); }
    void trim(const Trim &trim);

private:
    // A stream goes round this much memory, or 1024 small blocks. Writing is faster once a block
    // has left both cores' own caches.
    static constexpr size_t kCollectInterval = 2 * kMiB;
    static constexpr size_t kLeastCounted = kCollectInterval / 1024;
    static constexpr size_t kBlocksPerGroup = 64;

    struct alignas(kCacheLine) Block {
        std::byte *data = nullptr;
        size_t footprint = 0;
        size_t size = 0;
        uint64_t token = 0; // nonzero while lent
        int64_t used_at = kNotUsed;
        ExtentPlace place{};
        OwnExtents::Spot spot{};
    };

    // One bit for each block.
    struct Group {
        uint64_t with_peer = 0;
        uint64_t returned = 0; // the peer's bits, as last seen
    };

    // OwnExtents starts a footprint of a page or more on a page.
    static constexpr size_t footprint(size_t size)
    {
        constexpr size_t kSmallestPage = 4 * kKiB;
        return round_up(std::max<size_t>(size, 1),
                        size < kSmallestPage ? kFalseSharingRange : kSmallestPage);
    }

    SendWindow &window(BlockKind kind) { return windows_[std::to_underlying(kind)]; }
    bool refresh_windows() { return windows_[0].refresh() && windows_[1].refresh(); }

    size_t unread_messages() const
    {
        return windows_[0].unread_messages() + windows_[1].unread_messages();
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

    Result<> hear_from_peer();

    // These three answer as if no block were idle, so call dissolve_idle() first.
    bool within_capacity(size_t bytes) const;
    bool fits(size_t bytes) const { return within_capacity(bytes) && extents_.find(bytes); }
    bool must_wait(size_t bytes) const;

    Result<bool> grow(size_t bytes);

    void carve(size_t bytes);
    void dissolve_idle();
    void add_block();

    Channel &channel_;
    const size_t capacity_;
    SendWindow windows_[2];
    OwnExtents extents_;
    Tokens tokens_;
    std::vector<Block> blocks_;
    std::vector<Group> groups_;
    IndexStack idle_;
    IndexStack unused_; // entries of blocks_ that have no memory
    size_t with_peer_ = 0;
    size_t carved_bytes_ = 0;
    size_t last_carved_ = 0;
    size_t taken_since_collect_ = 0;
    uint64_t received_ = 0;
    int64_t now_ = kJustUsed;

    // After a lack of memory, and until the next trim.
    bool may_grow_to_rotate_ = true;
    size_t unread_to_wait_at_ = SIZE_MAX; // with this many unread, wait instead of growing
};

} // namespace hdc
