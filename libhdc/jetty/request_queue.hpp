// SPDX-License-Identifier: GPL-2.0 OR MIT
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <memory>

namespace hdc {

// Holds up to `depth` outstanding requests, each under the number of its posting.
template <class Request>
class RequestQueue {
public:
    // The requests from one number on. It is a value, so that a loop keeps it in registers.
    struct Run {
        Request &operator[](size_t index) const { return requests[(first + index) & mask]; }

        Request *requests;
        uint64_t first;
        size_t mask;
    };

    explicit RequestQueue(size_t depth)
        : depth_(depth), mask_(std::bit_ceil(depth) - 1),
          requests_(std::make_unique_for_overwrite<Request[]>(mask_ + 1))
    {
    }

    bool empty() const { return polled == posted; }
    size_t space() const { return depth_ - (posted - polled); }
    Run from(uint64_t number) const { return {requests_.get(), number, mask_}; }

    uint64_t polled = 0;
    uint64_t posted = 0;

private:
    const size_t depth_;
    const size_t mask_;
    const std::unique_ptr<Request[]> requests_;
};

} // namespace hdc
