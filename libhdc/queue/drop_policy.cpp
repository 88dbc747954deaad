// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "queue/drop_policy.hpp"

namespace hdc::queue {

// False if the oldest message cannot be mapped.
bool DropPolicy::overwrite(QueueId id, QueueConfig config) const
{
    const Fifo fifo(memory_, id, config);
    const Fifo::Front oldest = fifo.front(Need::header);
    if (oldest && !fifo.may_have_room())
        drop(fifo, oldest, fifo.record().overwritten);
    return !oldest.unmapped;
}

bool DropPolicy::expire(QueueId id, QueueConfig config) const
{
    const Fifo fifo(memory_, id, config);
    const int64_t now = now_ns();
    bool dropped = false;
    while (const auto oldest = fifo.front(Need::header)) {
        const int64_t age = now - memory_.header(oldest.index).created_ns;
        if (std::cmp_less(age, uint64_t{fifo.record().max_age_ns}) ||
            !fifo.has_message_at(oldest.position + 1))
            break;
        dropped |= drop(fifo, oldest, fifo.record().expired);
    }
    return dropped;
}

bool DropPolicy::drop(const Fifo &fifo, const Fifo::Front &oldest,
                      std::atomic<uint64_t> &counter) const
{
    if (!fifo.take(oldest, self_))
        return false;
    counter++;
    buffers_.free(oldest.index);
    return true;
}

} // namespace hdc::queue
