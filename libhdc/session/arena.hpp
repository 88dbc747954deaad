// SPDX-License-Identifier: GPL-2.0 OR MIT
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <vector>

namespace hdc {

// Keeps the free parts of a range of offsets. The lowest fit wins, so that the same few pages are
// reused while they are still in cache.
class Arena {
public:
    struct Extent {
        size_t start;
        size_t end;
    };

    explicit Arena(size_t size) : free_{{0, size}} {}

    // Where take() would place `size` bytes.
    std::optional<size_t> find(size_t size) const;
    void take(size_t start, size_t size);

    // After this, give_back() does not allocate while at most `pieces` are taken.
    void prepare_for(size_t pieces);
    void give_back(size_t start, size_t size);

    std::span<const Extent> free_extents() const { return free_; }

private:
    std::vector<Extent> free_; // in order, and never adjacent
};

} // namespace hdc
