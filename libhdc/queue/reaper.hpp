// SPDX-License-Identifier: GPL-2.0 OR MIT
#pragma once

#include "queue/directory.hpp"

namespace hdc::queue {

// Takes back what a member that has died or is leaving held. It works from the owners on record,
// while the others go on, and if the reaper itself dies the next one starts over.
class Reaper {
public:
    static constexpr int64_t kLeaveTimeout = 100 * kMillisecond;

    Reaper(const Memory &memory, pool::Heap &heap, pool::Buffers &buffers, const Router &router,
           Directory &directory, MemberId self)
        : memory_(memory), heap_(heap), buffers_(buffers), router_(router), directory_(directory),
          self_(self)
    {
    }

    // False if it has to be tried again.
    bool reap(MemberId dead, uint64_t serial, Deadline deadline);

    // Does whatever waking and forwarding somebody may have died before doing.
    void redo_wakeups() const;

private:
    bool recover(MemberId dead);

    const Memory &memory_;
    pool::Heap &heap_;
    pool::Buffers &buffers_;
    const Router &router_;
    Directory &directory_;
    const MemberId self_;
};

} // namespace hdc::queue
