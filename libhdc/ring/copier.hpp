// SPDX-License-Identifier: GPL-2.0 OR MIT
#pragma once

#include "ring/copy.hpp"

namespace hdc::ring {

// Copies messages into a ring, for one thread at a time. Claiming lines ahead is fastest while the
// reader's core shares a cache with ours. Further away, too few claims fit in flight, and memcpy
// wins since it overwrites whole lines without fetching them. Threads move, so it keeps measuring.
class Copier {
public:
    [[gnu::always_inline]] void copy(std::byte *to, const void *from, size_t size)
    {
        if (size <= kLongestAlwaysClaimed)
            copy_claiming(to, from, size);
        else
            copy_long(to, from, size);
    }

private:
    // Up to here memcpy fetches each line too.
    static constexpr size_t kLongestAlwaysClaimed = 33 * kCacheLine;

    static constexpr unsigned kCopiesPerTrial = 4;
    static constexpr unsigned kCopiesBetweenTrials = 256;
    static constexpr size_t kLeastBytesPerNanosecond = 16;

    [[gnu::noinline]] void copy_long(std::byte *to, const void *from, size_t size)
    {
        const unsigned turn = copies_++ % kCopiesBetweenTrials;
        if (turn < kCopiesPerTrial) [[unlikely]] {
            // The first copies of a trial find no line claimed, and any may be interrupted.
            const int64_t start = rough_ns();
            copy_claiming(to, from, size);
            const bool fast = (rough_ns() - start) * kLeastBytesPerNanosecond < size;
            claiming_pays_ = fast || (claiming_pays_ && turn > kCopiesPerTrial / 2);
        } else if (claiming_pays_) {
            copy_claiming(to, from, size);
        } else {
            std::memcpy(to, from, size);
        }
    }

    unsigned copies_ = 0;
    bool claiming_pays_ = true;
};

} // namespace hdc::ring
