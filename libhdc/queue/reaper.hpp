// SPDX-License-Identifier: GPL-2.0 OR MIT
#pragma once

#include "queue/directory.hpp"

namespace hdc::queue {

// Frees what a dead or leaving member held. It reads the owners recorded in shared memory while the
// other members keep running. If the reaper itself dies, the next one starts over.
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

    // Repeats any wake-up or forwarding that a member may have died before doing.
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
