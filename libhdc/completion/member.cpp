// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "completion/member.hpp"

#include "completion/queue.hpp"

namespace hdc {

Member::Member(Session &session)
    : session_(&session), descriptor_(session.channel.link->fd()),
      low_priority_(session.channel.settings.priority == HDC_PRIORITY_LOW),
      worth_spinning_for_(!low_priority_)
{
}

bool Member::in_queue()
{
    const std::lock_guard lock(queue_mutex_);
    return queue_ != nullptr;
}

void Member::leave_queue()
{
    std::unique_lock lock(queue_mutex_);
    const std::shared_ptr<CompletionQueue> queue = queue_;
    lock.unlock();
    if (queue)
        queue->remove(*this);
}

bool Member::arm_session(Interest interest)
{
    // Arming the receiver clears the descriptor of old rings for room too, so it comes first.
    Receiver &receiver = session_->receiver;
    if (receiver.ready(true)) {
        if (receiver.look() == Receiver::Next::end ? interest.end : interest.data)
            return false;
        receiver.thin_rings();
    }
    return !(interest.room && session_->sender.ready(true));
}

void Member::notify_queue()
{
    const std::lock_guard lock(queue_mutex_);
    if (queue_ && !notified_.exchange(true))
        queue_->post_notification(*this);
}

bool Member::wants_hold_off()
{
    if (!caught_up())
        return false;
    note_caught_up(false);
    return session_->receiver.should_hold_off() && !session_->channel.shares_cpu_with_peer();
}

} // namespace hdc
