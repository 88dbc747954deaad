// SPDX-License-Identifier: GPL-2.0 OR MIT
// What a call waits for when a queue is empty or full.
#include "queue/transfer.hpp"

namespace hdc::queue {
namespace {

// Polling a line that the other end is writing costs that end a cache miss for each message. So in
// a stream, and at a full queue, first let it get ahead by a fraction of the queue. Without this, a
// stream takes twice as long.
constexpr int64_t kHoldOffPerSlot = 4;
constexpr int64_t kLongestHoldOff = 2 * kMicrosecond;
constexpr uint32_t kMinTakenToStream = 3;

} // namespace

class Transfer::Wait final : public SingleSource {
public:
    Wait(Transfer &transfer, const Fifo &fifo, Side side, Predictor &predictor)
        : SingleSource(predictor, fifo.waiters(side).rung_at), transfer_(transfer), fifo_(fifo),
          side_(side)
    {
    }

    bool ready() override { return fifo_.ready(side_) || transfer_.shut_down_; }
    Spin spin_kind() override
    {
        return transfer_.spin_kind(fifo_.waiters(side_), forecast().periodic());
    }

    // In the other order, a member could move a message and stop in between, unnoticed by both.
    int64_t arm(Deadline &) override
    {
        epoch_ = fifo_.waiters(side_).event.prepare_wait();
        transfer_.notify_other_side(fifo_, side_);
        return ready() ? kAtOnce : kNever;
    }

    Result<> sleep(Deadline &until) override
    {
        return fifo_.waiters(side_).event.wait(epoch_, until);
    }

private:
    Transfer &transfer_;
    const Fifo fifo_;
    const Side side_;
    uint32_t epoch_ = 0;
};

Result<> Transfer::check_running() const
{
    if (shut_down_)
        return fail_plainly(ESHUTDOWN, "this member has been shut down");
    return {};
}

// Returns when it is worth trying again.
[[gnu::flatten]] Result<> Transfer::wait(QueueId id, QueueConfig config, Side side,
                                         Deadline &deadline)
{
    const Fifo fifo(memory_, id, config);
    if (fifo.gone())
        return Attachments::destroyed_error();
    HDC_TRY(check_running());
    if (deadline.forbids_waiting())
        return give_up(fifo, side, deadline);

    Attachment::End &end = attachments_[id].end(side);
    const bool streaming = side == Side::room || end.taken_since_wait >= kMinTakenToStream;
    end.taken_since_wait = 0;
    Wait wait(*this, fifo, side, end.predictor);
    return end.waiter.wait(wait, deadline,
                           streaming ? std::min(config.depth() * kHoldOffPerSlot, kLongestHoldOff)
                                     : 0);
}

[[gnu::noinline]] Result<> Transfer::give_up(const Fifo &fifo, Side side, const Deadline &deadline)
{
    notify_other_side(fifo, side);
    if (fifo.ready(side))
        return {};
    Attachment &attachment = attachments_[fifo.id()];
    if (deadline.immediate() && attachment.end(side).polled)
        relay_.rearm_descriptor(fifo.id(), side);
    if (Observer *member = attachment.observer.get(); member && side == Side::room)
        member->found_no_room();
    return deadline.expired(side == Side::room ? "the queue is full" : "the queue is empty");
}

// A member may have been stopped between moving a message and telling the other end. Whoever finds
// the queue full or empty tells it instead, or both ends would wait for that member.
void Transfer::notify_other_side(const Fifo &fifo, Side side)
{
    if (side == Side::message) {
        announce_room(fifo);
    } else {
        fifo.advance_head();
        announce_message(fifo);
    }
}

// Periodic traffic wakes somebody at each tick. Other traffic may not, so the waker's own latest
// wait has to confirm that it is still on this core.
Spin Transfer::spin_kind(const Waiters &waiters, bool periodic) const
{
    Member *members = memory_.root().members;
    const int cpu = sched_getcpu();
    if (members[self_].cpu != cpu)
        members[self_].cpu = cpu;
    const MemberId waker = waiters.last_waker - 1;
    const bool shared = waker < HDC_MAX_MEMBERS && waiters.waker_cpu == cpu &&
                        (periodic || members[waker].cpu == cpu);
    return shared ? Spin::yield : Spin::poll;
}

} // namespace hdc::queue
