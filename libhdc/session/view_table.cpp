// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "session/view_table.hpp"

#include "ring/copy.hpp"

namespace hdc {
namespace {

// The heap may never give freed memory back, so longer copies get pages of their own.
constexpr size_t kLongestOnHeap = 2 * kKiB;

} // namespace

Result<> ViewTable::make_room(size_t size, bool in_block)
{
    if (unused_.empty()) {
        if (views_.size() == HDC_MAX_BLOCKS)
            return fail(ENOBUFS, "this end holds %d views, which is the limit; release one first",
                        HDC_MAX_BLOCKS);
        unused_.prepare_for(views_.size() + 1);
        views_.emplace_back();
        unused_.push(views_.size() - 1);
    }
    if (has_room(size, in_block))
        return {};
    if (surplus_ == Surplus::freed)
        surplus_ = Surplus::wanted_again;
    Copy copy;
    if (size > kLongestOnHeap) {
        copy.pages = HDC_TRY(Mapping::create_private(round_up(size, page_size())));
        copy.room = copy.pages.bytes();
    } else {
        copy.lines.resize(size / kCacheLine + 1);
        copy.room = std::as_writable_bytes(std::span(copy.lines));
    }
    views_[unused_.top()].copy = std::move(copy);
    return {};
}

const std::byte *ViewTable::copy(std::span<const std::byte> message, Copy &to)
{
    ring::copy(to.room.data(), message.data(), message.size());
    to.used_at = kJustUsed;
    return to.room.data();
}

void ViewTable::free_surplus(Copy &copy)
{
    copy = {};
    surplus_ = Surplus::freed;
}

void ViewTable::trim(const Trim &trim)
{
    for (Held &held : views_) {
        if (trim.date_and_test(held.copy.used_at) && held.token == 0 && held.copy.room.data()) {
            held.copy = {};
            surplus_ = Surplus::none;
        }
    }
}

bool ViewTable::worth_trimming() const
{
    constexpr size_t kMostKeptForGood = 4 * kKiB;
    size_t bytes = 0;
    return std::ranges::any_of(views_, [&](const Held &held) {
        return (bytes += held.copy.room.size()) > kMostKeptForGood;
    });
}

} // namespace hdc
