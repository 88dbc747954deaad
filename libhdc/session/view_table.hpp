// SPDX-License-Identifier: GPL-2.0 OR MIT
#pragma once

#include "session/tokens.hpp"

#include <optional>
#include <span>
#include <vector>

namespace hdc {

// The views that the user holds. One thread at a time may call it.
class ViewTable {
public:
    static constexpr int kNoBlock = -1;

    explicit ViewTable(uint64_t session_id) : tokens_(session_id) {}

    bool full() const { return unused_.empty() && views_.size() == HDC_MAX_BLOCKS; }

    // A message in no block is copied, since holding its place in the ring would stall the peer.
    hdc_view hold(std::span<const std::byte> message, int block);

    // Gives the view's block, or nothing if the view is not held.
    std::optional<int> release(const hdc_view &view);

private:
    struct Held {
        uint64_t token = 0; // nonzero while held
        const void *data = nullptr;
        int block = kNoBlock;
        std::vector<std::byte> copy; // kept for the next view
    };

    Tokens tokens_;
    std::vector<Held> views_;
    std::vector<uint16_t> unused_;
};

} // namespace hdc
