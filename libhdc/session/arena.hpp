// SPDX-License-Identifier: GPL-2.0 OR MIT
#pragma once

#include <cstddef>
#include <optional>
#include <vector>

namespace hdc {

// Keeps the free parts of a range of offsets. The lowest fit wins, so that the same few pages are
// reused while they are still in cache.
class Arena {
public:
    Arena() = default;
    explicit Arena(size_t size) : free_{{0, size}} {}

    // Where take() can place `size` bytes. The alignment is a power of two.
    std::optional<size_t> find(size_t size, size_t alignment = 1) const;
    void take(size_t start, size_t size);

    // After this, nothing allocates while at most `pieces` are taken.
    void prepare_for(size_t pieces);
    void give_back(size_t start, size_t size);

private:
    struct Gap {
        size_t start;
        size_t end;
    };

    std::vector<Gap> free_; // in order, and never adjacent
};

} // namespace hdc
