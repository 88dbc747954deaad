// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "session/view_table.hpp"

#include "ring/copy.hpp"

namespace hdc {

bool ViewTable::make_room(size_t size, int block)
{
    if (unused_.empty()) {
        if (views_.size() == HDC_MAX_BLOCKS)
            return false;
        unused_.prepare_for(views_.size() + 1);
        views_.emplace_back();
        unused_.push(views_.size() - 1);
    }
    if (!has_room(size, block))
        views_[unused_.top()].copy.resize(ring::record_size(size));
    return true;
}

const std::byte *ViewTable::copy(std::span<const std::byte> message, Held &held)
{
    ring::copy(held.copy.data(), message.data(), message.size());
    return held.copy.data();
}

} // namespace hdc
