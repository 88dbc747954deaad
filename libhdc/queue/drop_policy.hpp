// SPDX-License-Identifier: GPL-2.0 OR MIT
#pragma once

#include "pool/buffers.hpp"
#include "queue/fifo.hpp"

namespace hdc::queue {

// A Fifo's push and front, with the queue's rules for dropping: overwrite when full, and expire by
// age. It neither waits nor wakes. Any thread may call it.
class DropPolicy {
public:
    DropPolicy(const Memory &memory, pool::Buffers &buffers, MemberId self)
        : memory_(memory), buffers_(buffers), self_(self)
    {
    }

    [[gnu::always_inline]] Fifo::Push push(const Fifo &fifo, BufferIndex head, State held) const
    {
        Header &header = memory_.header(head);
        header.message_length = buffers_.chain_length(head);
        if (fifo.config().ages() && header.created_ns == 0) [[unlikely]]
            header.created_ns = now_ns();
        for (;;) {
            const Fifo::Push outcome = fifo.push(head, held, self_);
            if (outcome != Fifo::Push::full || !fifo.config().overwrites()) [[likely]]
                return outcome;
            if (!overwrite(fifo.id(), fifo.config()))
                return Fifo::Push::unmapped;
        }
    }

    static bool accepts(const Fifo &fifo)
    {
        return fifo.config().overwrites() || fifo.may_have_room();
    }

    // Sets `made_room` if it drops anything.
    [[gnu::always_inline]] Fifo::Front front(const Fifo &fifo, bool &made_room) const
    {
        if (fifo.config().ages()) [[unlikely]]
            made_room |= expire(fifo.id(), fifo.config());
        return fifo.front(Need::data);
    }

private:
    bool overwrite(QueueId id, QueueConfig config) const;
    bool expire(QueueId id, QueueConfig config) const;
    bool drop(const Fifo &fifo, const Fifo::Front &oldest, std::atomic<uint64_t> &counter) const;

    const Memory &memory_;
    pool::Buffers &buffers_;
    const MemberId self_;
};

} // namespace hdc::queue
