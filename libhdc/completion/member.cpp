// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "completion/member.hpp"

#include "completion/queue.hpp"

namespace hdc {

Member::Member(const Traits &traits) : traits_(traits), forecast_(traits.forecast)
{
    if (traits.anticipation && !traits.low_priority)
        forecast_ = &predictor_.emplace(*traits.anticipation);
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

// Pairs with CompletionQueue::take_notifications(), which reads the flag after clearing
// `notified_`.
void Member::ask_for_trims()
{
    wants_trims_ = true;
    notify_queue();
}

void Member::notify_queue()
{
    const std::lock_guard lock(queue_mutex_);
    if (queue_ && !notified_.exchange(true))
        queue_->post_notification(*this);
}

void Member::observe_arrival()
{
    const Awaited how = std::exchange(awaited_, Awaited::no);
    if (predictor_ && how == Awaited::by_edge)
        predictor_->observe_asleep(now_ns(), rung_at());
    else if (predictor_)
        predictor_->observe_awake(now_ns());
}

} // namespace hdc
