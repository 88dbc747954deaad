// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "queue/completion.hpp"

namespace hdc::queue {

QueueMember::QueueMember(const Memory &memory, QueueId id, MemberId self, const Transfer &transfer,
                         Relay &relay)
    : hdc::Member({.in_memory = true, .anticipation = &memory.record(id).for_message.anticipation}),
      memory_(memory), id_(id), self_(self), transfer_(transfer), relay_(relay)
{
}

Result<> QueueMember::add_to(CompletionQueue &queue, const Fifo &fifo, unsigned wanted,
                             uint64_t cookie)
{
    // It may still stand for a destroyed queue that had this id.
    if (QueueConfig(config_).incarnation() != fifo.config().incarnation())
        leave_queue();
    if (!in_queue()) {
        for (const Side side : {Side::message, Side::room})
            HDC_TRY(relay_.observe(fifo, side, *this));
        config_ = fifo.config();
        wanted_ = wanted;
        wants_room_ = (wanted & HDC_READY_SEND) && !DropPolicy::accepts(fifo);
    }
    return queue.add(*this, cookie);
}

void QueueMember::found_no_room()
{
    if ((wanted_ & HDC_READY_SEND) && !wants_room_.exchange(true))
        notify();
}

hdc_completion QueueMember::news() const
{
    const Fifo queue = fifo();
    hdc_completion completion{cookie(), 0, 0, 0, 0};
    if (end_reported_)
        return completion;
    if (wants_room_ && queue.may_have_room())
        completion.events = HDC_CQ_ROOM;
    if ((wanted_ & HDC_READY_RECV) && queue.may_have_message() && !queue.gone()) {
        completion.events |= HDC_CQ_DATA;
    } else if (queue.gone() || transfer_.is_shut_down()) {
        completion.events |= HDC_CQ_ENDED;
        completion.status = queue.gone() ? -ENOENT : -ESHUTDOWN;
    }
    return completion;
}

size_t QueueMember::collect(Completions out)
{
    const hdc_completion completion = news();
    if (completion.events == 0)
        return 0;
    if (completion.events & HDC_CQ_ROOM)
        wants_room_ = false;
    end_reported_ = completion.events & HDC_CQ_ENDED;
    out[0] = completion;
    return 1;
}

int64_t QueueMember::arm()
{
    if (news().events != 0)
        return kAtOnce;
    if (end_reported_)
        return kNever;
    if (wanted_ & HDC_READY_RECV) {
        relay_.arm(id_, Side::message);
        fifo().notify(Side::room, self_); // see Transfer::notify_other_side()
    }
    if (wants_room_)
        relay_.arm(id_, Side::room);
    return kNever;
}

} // namespace hdc::queue
