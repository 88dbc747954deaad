// SPDX-License-Identifier: GPL-2.0 OR MIT
#pragma once

#include "ring/copy.hpp"

namespace hdc::ring {

// Copies messages into a ring, for one thread at a time. Claiming lines ahead is fastest while the
// reader's core shares a cache with ours. Further away, too few claims fit in flight, and memcpy
// wins since it overwrites whole lines without fetching them. Threads move, so it keeps measuring.
// For a stream of 4 KiB, memcpy alone takes 1.5 times as long between near cores, and claiming
// alone 1.9 times between far ones.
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
    static constexpr unsigned kCopiesBetweenTrials = 512;
    static constexpr size_t kLeastBytesPerNanosecond = 12;

    [[gnu::noinline]] void copy_long(std::byte *to, const void *from, size_t size)
    {
        const unsigned turn = copies_++ % kCopiesBetweenTrials;
        if (turn < kCopiesPerTrial) [[unlikely]] {
            // One copy alone can look fast, by leaving its claims for the next to wait for.
            const int64_t start = rough_ns();
            copy_claiming(to, from, size);
            const int64_t allowed = static_cast<int64_t>(size / kLeastBytesPerNanosecond);
            time_to_spare_ = (turn ? time_to_spare_ : 0) + allowed - (rough_ns() - start);
        } else if (time_to_spare_ > 0) {
            copy_claiming(to, from, size);
        } else {
            std::memcpy(to, from, size);
        }
    }

    unsigned copies_ = 0;
    int64_t time_to_spare_ = 0; // in the last trial
};

} // namespace hdc::ring
