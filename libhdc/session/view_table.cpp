// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "session/view_table.hpp"

#include "ring/record.hpp"

#include <bit>

namespace hdc {

hdc_view ViewTable::hold(std::span<const std::byte> message, int block)
{
    if (unused_.empty()) {
        views_.reserve(std::bit_ceil(views_.size() + 1));
        unused_.reserve(views_.capacity());
        unused_.push_back(static_cast<uint16_t>(views_.size()));
        views_.emplace_back();
    }
    Held &held = views_[unused_.back()];
    held.data = message.data();
    if (block == kNoBlock) {
        if (held.copy.size() <= message.size())
            held.copy.resize(ring::record_size(message.size()));
        ring::copy_payload(held.copy.data(), message.data(), message.size());
        held.data = held.copy.data();
    }
    held.block = block;
    held.token = tokens_.issue(unused_.back());
    unused_.pop_back();
    return {held.data, message.size(), held.token};
}

std::optional<int> ViewTable::release(const hdc_view &view)
{
    const size_t index = Tokens::index_of(view.token);
    if (view.token == 0 || index >= views_.size() || views_[index].token != view.token ||
        views_[index].data != view.data)
        return std::nullopt;
    views_[index].token = 0;
    unused_.push_back(static_cast<uint16_t>(index));
    return views_[index].block;
}

} // namespace hdc
