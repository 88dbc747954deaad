// SPDX-License-Identifier: GPL-2.0 OR MIT
// How a caller waits for a message or for room: it looks away, spins or yields, and then sleeps.
#include "queue/transfer.hpp"

namespace hdc::queue {
namespace {

// Polling a line that the other end is writing costs that end a cache miss for each message. So in
// a stream, and at a full queue, first let it get ahead by a fraction of the queue.
void delay_polling(uint32_t depth)
{
    constexpr int64_t kPerSlot = 4;
    constexpr int64_t kLongest = 2 * kMicrosecond;
    relax_for(std::min(depth * kPerSlot, kLongest));
}

constexpr uint32_t kMinTakenToStream = 3;

} // namespace

Result<> Transfer::check_running() const
{
    if (shut_down_)
        return fail_plainly(ESHUTDOWN, "this member has been shut down");
    return {};
}

// Returns when it is worth trying again.
Result<> Transfer::wait(QueueId id, QueueConfig config, Side side, Deadline &deadline)
{
    const Fifo fifo(memory_, id, config);
    if (fifo.gone())
        return Attachments::destroyed_error();
    HDC_TRY(check_running());
    const bool too_late = deadline.passed();
    if (!too_late && spin(fifo, side, deadline))
        return {};

    notify_other_side(fifo, side);
    if (fifo.ready(side))
        return {};
    if (too_late) {
        if (deadline.immediate() && attachments_[id].end(side).polled)
            relay_.rearm(id, side);
        return deadline.expired(side == Side::room ? "the queue is full" : "the queue is empty");
    }

    EventCount &event = fifo.waiters(side).event;
    const uint32_t epoch = event.prepare_wait();
    if (fifo.ready(side) || shut_down_)
        return {};
    const int64_t start = rough_ns();
    HDC_TRY(event.wait(epoch, deadline));
    attachments_[id].end(side).spinner.note_sleep(rough_ns() - start);
    return {};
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

// Says whether to try again without sleeping.
[[gnu::flatten]] bool Transfer::spin(const Fifo &fifo, Side side, Deadline &deadline)
{
    Attachment::End &end = attachments_[fifo.id()].end(side);
    const bool streaming = side == Side::room || end.taken_since_wait >= kMinTakenToStream;
    end.taken_since_wait = 0;
    const bool same_cpu = shares_cpu_with_waker(fifo.waiters(side));
    if (!end.spinner.worth_trying())
        return false;
    if (streaming && !same_cpu)
        delay_polling(fifo.config().depth());
    return end.spinner.spin([&] { return fifo.ready(side); }, same_cpu, deadline) ||
           end.spinner.never_sleeps();
}

bool Transfer::shares_cpu_with_waker(const Waiters &waiters) const
{
    Member *members = memory_.root().members;
    const int cpu = sched_getcpu();
    if (members[self_].cpu != cpu)
        members[self_].cpu = cpu;
    const MemberId waker = waiters.last_waker - 1;
    return waker < HDC_MAX_MEMBERS && waker != self_ && members[waker].cpu == cpu;
}

} // namespace hdc::queue
