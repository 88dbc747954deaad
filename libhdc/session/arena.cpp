// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "session/arena.hpp"

#include "base/mapping.hpp"

#include <algorithm>

namespace hdc {

std::optional<size_t> Arena::find(size_t size, size_t alignment) const
{
    for (const Gap &gap : free_)
        if (const size_t start = round_up(gap.start, alignment); start + size <= gap.end)
            return start;
    return std::nullopt;
}

void Arena::take(size_t start, size_t size)
{
    const auto gap = std::ranges::upper_bound(free_, start, {}, &Gap::end);
    const Gap before{gap->start, start};
    gap->start = start + size;
    const auto next = gap->start == gap->end ? free_.erase(gap) : gap;
    if (before.start < before.end)
        free_.insert(next, before);
}

void Arena::prepare_for(size_t pieces)
{
    if (free_.capacity() <= pieces)
        free_.reserve(2 * pieces + 1);
}

void Arena::give_back(size_t start, size_t size)
{
    const size_t end = start + size;
    const auto next = std::ranges::lower_bound(free_, end, {}, &Gap::start);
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
