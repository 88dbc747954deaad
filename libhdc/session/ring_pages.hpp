// SPDX-License-Identifier: GPL-2.0 OR MIT
#pragma once

#include "link/link.hpp"
#include "ring/writer.hpp"

namespace hdc {

// Commits the pages of this end's ring ahead of its writer, and gives them back once it is idle.
// One thread at a time may call it.
class RingPages {
public:
    // What the first page holds of the ring, which is always committed.
    static size_t first_bytes();

    explicit RingPages(Link &link) : link_(link) {}

    // For a record that is not backed yet.
    Result<> commit_for(ring::Writer &ring, size_t payload);

    // Keeps the pages of unread records, and the one where the reader will look next.
    void discard(ring::Writer &ring);

    // Whether there are enough pages to be worth a discard().
    bool grown() const { return grown_; }

private:
    Link &link_;
    uint64_t start_ = 0; // the position from which pages have been committed
    bool grown_ = false;
};

} // namespace hdc
