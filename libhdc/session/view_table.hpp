// SPDX-License-Identifier: GPL-2.0 OR MIT
#pragma once

#include "session/block_table.hpp"

#include <cstddef>
#include <span>

namespace hdc {

// The views that the user holds. One thread at a time may call it.
class ViewTable {
public:
    static constexpr int kNoBlock = -1;
    static constexpr int kNotHeld = -2;

    explicit ViewTable(uint64_t session_id) : tokens_(session_id) {}

    // Either says whether hold() can follow; the second may allocate to make it so.
    bool has_room(size_t size, int block) const
    {
        return !unused_.empty() && (block != kNoBlock || views_[unused_.top()].copy.size() > size);
    }

    bool make_room(size_t size, int block);

    // A message in no block is copied, since holding its place in the ring would stall the peer.
    [[gnu::always_inline]] void hold(std::span<const std::byte> message, int block, hdc_view &view)
    {
        const size_t index = unused_.pop();
        Held &held = views_[index];
        view.data = held.data = block == kNoBlock ? copy(message, held) : message.data();
        view.size = message.size();
        view.token = held.token = tokens_.issue(index);
        held.block = block;
    }

    // Gives the view's block, kNoBlock or kNotHeld.
    [[gnu::always_inline]] int release(const hdc_view &view)
    {
        const size_t index = Tokens::index_of(view.token);
        if (view.token == 0 || index >= views_.size() || views_[index].token != view.token ||
            views_[index].data != view.data) [[unlikely]]
            return kNotHeld;
        views_[index].token = 0;
        unused_.push(index);
        return views_[index].block;
    }

private:
    struct alignas(64) Held {
        uint64_t token = 0; // nonzero while held
        const void *data = nullptr;
        int block = kNoBlock;
        std::vector<std::byte> copy; // kept for the next view
    };

    static const std::byte *copy(std::span<const std::byte> message, Held &held);

    Tokens tokens_;
    std::vector<Held> views_;
    IndexStack unused_;
};

} // namespace hdc
