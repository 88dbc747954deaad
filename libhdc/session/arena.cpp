// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "session/arena.hpp"

#include <algorithm>

namespace hdc {

std::optional<size_t> Arena::find(size_t size) const
{
    for (const Extent &extent : free_)
        if (extent.end - extent.start >= size)
            return extent.start;
    return std::nullopt;
}

void Arena::take(size_t start, size_t size)
{
    const auto extent = std::ranges::find(free_, start, &Extent::start);
    extent->start += size;
    if (extent->start == extent->end)
        free_.erase(extent);
}

void Arena::prepare_for(size_t pieces)
{
    if (free_.capacity() <= pieces)
        free_.reserve(2 * pieces + 1);
}

void Arena::give_back(size_t start, size_t size)
{
    const size_t end = start + size;
    const auto next = std::ranges::lower_bound(free_, end, {}, &Extent::start);
    const bool joins_next = next != free_.end() && next->start == end;
    const bool joins_previous = next != free_.begin() && std::prev(next)->end == start;
    if (joins_previous) {
        std::prev(next)->end = joins_next ? next->end : end;
        if (joins_next)
            free_.erase(next);
    } else if (joins_next) {
        next->start = start;
    } else {
        free_.insert(next, {start, end});
    }
}

} // namespace hdc
