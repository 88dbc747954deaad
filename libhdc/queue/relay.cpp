// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "queue/relay.hpp"

#include "base/daemon_thread.hpp"
#include "base/eventfd.hpp"

namespace hdc::queue {

Relay::~Relay()
{
    if (!thread_)
        return;
    {
        const std::lock_guard lock(mutex_);
        stopping_ = true;
    }
    memory_.root().members[self_].wakeup.notify();
    thread_->join();
}

Result<int> Relay::descriptor(const Fifo &fifo, Side side)
{
    const std::lock_guard lock(mutex_);
    Subscription &subscription = *HDC_TRY(subscribe(fifo, side));
    if (!subscription.event) {
        subscription.event = HDC_TRY(create_eventfd());
        arm({fifo.id(), side}, subscription);
    }
    return subscription.event.get();
}

void Relay::rearm_descriptor(QueueId id, Side side)
{
    const std::lock_guard lock(mutex_);
    if (const auto found = subscriptions_.find({id, side}); found != subscriptions_.end())
        rearm_descriptor(found->first, found->second);
}

Result<> Relay::observe(const Fifo &fifo, Side side, Observer &observer)
{
    const std::lock_guard lock(mutex_);
    HDC_TRY(subscribe(fifo, side))->observer = &observer;
    return {};
}

void Relay::arm(QueueId id, Side side)
{
    const std::lock_guard lock(mutex_);
    if (const auto found = subscriptions_.find({id, side}); found != subscriptions_.end())
        arm(found->first, found->second);
}

void Relay::close(QueueId id)
{
    const std::lock_guard lock(mutex_);
    for (const Side side : {Side::message, Side::room}) {
        if (const auto closed = subscriptions_.extract({id, side})) {
            set_polling(closed.key(), false);
            if (closed.mapped().observer)
                closed.mapped().observer->notify();
        }
    }
}

void Relay::run()
{
    EventCount &wakeup = memory_.root().members[self_].wakeup;
    for (Deadline never(-1);;) {
        const uint32_t epoch = wakeup.prepare_wait();
        {
            const std::lock_guard lock(mutex_);
            if (stopping_)
                return;
            for (auto &[key, subscription] : subscriptions_)
                if (subscription.armed || Fifo(memory_, key.first, subscription.config).gone())
                    fire_if_ready(key, subscription);
        }
        std::ignore = wakeup.wait(epoch, never);
    }
}

// A subscription outlives its queue, and then serves the next one with that id.
Result<Relay::Subscription *> Relay::subscribe(const Fifo &fifo, Side side)
{
    if (!thread_)
        thread_ = HDC_TRY(start_daemon_thread("hdc-relay", [this] { run(); }));
    const Key key{fifo.id(), side};
    Subscription &subscription = subscriptions_[key];
    if (std::exchange(subscription.config, fifo.config()).incarnation() !=
        fifo.config().incarnation())
        rearm_descriptor(key, subscription);
    return &subscription;
}

void Relay::rearm_descriptor(Key key, Subscription &subscription)
{
    if (!std::exchange(subscription.signalled, false))
        return;
    const NoCancel no_cancel;
    eventfd_t count;
    eventfd_read(subscription.event.get(), &count);
    arm(key, subscription);
}

void Relay::arm(Key key, Subscription &subscription)
{
    subscription.armed = true;
    set_polling(key, true);
    fire_if_ready(key, subscription);
}

void Relay::fire_if_ready(Key key, Subscription &subscription)
{
    if (!Fifo(memory_, key.first, subscription.config).ready(key.second))
        return;
    subscription.armed = false;
    set_polling(key, false);
    if (subscription.event && !std::exchange(subscription.signalled, true))
        signal_eventfd(subscription.event.get());
    if (subscription.observer)
        subscription.observer->notify();
}

void Relay::set_polling(Key key, bool polling)
{
    Fifo(memory_, key.first).waiters(key.second).set_polling(self_, polling);
}

} // namespace hdc::queue
