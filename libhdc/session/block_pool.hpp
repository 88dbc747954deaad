// SPDX-License-Identifier: GPL-2.0 OR MIT
#pragma once

#include "session/arena.hpp"
#include "session/channel.hpp"
#include "session/tokens.hpp"

namespace hdc {

// The blocks of this end's bulk: which are free, lent to the user or with the peer. One thread at a
// time may call it.
class BlockPool {
public:
    explicit BlockPool(Channel &channel);

    // Says whether take() can follow, having collected what the peer has released and committed the
    // memory. Fails with ENOBUFS if no release by the peer could ever help.
    Result<bool> make_room(size_t size);
    hdc_loan take(size_t size);

    bool lent(const hdc_loan &loan) const;

    // Each of these ends a loan.
    void give_back(const hdc_loan &loan);
    BlockNote hand_over(const hdc_loan &loan, size_t size);

    // Whether the peer is far enough along for another copied message.
    bool window_admits(size_t size);

    void trim();

private:
    struct Block {
        size_t offset = 0;
        size_t size = 0;
        uint64_t token = 0; // nonzero while lent
    };

    // One bit for each block.
    struct Group {
        uint64_t with_peer = 0;
        uint64_t returned = 0; // the peer's bits, as last seen
    };

    Result<> collect();
    Result<> commit(size_t start, size_t end);
    bool committed(size_t start, size_t end) const;
    void add_block();
    void release(size_t index);

    Channel &channel_;
    const size_t bulk_size_;
    Arena arena_;
    Tokens tokens_;
    std::vector<Block> blocks_;
    std::vector<Group> groups_;
    std::vector<uint16_t> unused_;
    std::vector<bool> chunk_committed_;
    size_t committed_prefix_ = 0;
    size_t found_ = 0;
    size_t lent_ = 0;
    size_t taken_since_collect_ = 0;
    uint64_t bytes_sent_ = 0;
    uint64_t bytes_taken_ = 0;
};

} // namespace hdc
