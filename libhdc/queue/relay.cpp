// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "queue/relay.hpp"

#include "base/eventfd.hpp"
#include "base/thread.hpp"

namespace hdc::queue {

Relay::~Relay()
{
    if (!thread_.joinable())
        return;
    {
        const std::lock_guard lock(mutex_);
        stopping_ = true;
    }
    memory_.root().members[self_].wakeup.notify();
    thread_.join();
}

Result<int> Relay::descriptor(const Fifo &fifo, Side side)
{
    const std::lock_guard lock(mutex_);
    if (!thread_.joinable())
        thread_ = HDC_TRY(start_thread("hdc-relay", [this] { run(); }));
    const Key key{fifo.id(), side};
    if (!subscriptions_.contains(key))
        subscriptions_.emplace(key, Subscription{HDC_TRY(create_eventfd()), {}, false});
    Subscription &subscription = subscriptions_.at(key);
    if (std::exchange(subscription.config, fifo.config()).incarnation() !=
        fifo.config().incarnation())
        arm(key, subscription);
    return subscription.event.get();
}

void Relay::rearm(QueueId id, Side side)
{
    const std::lock_guard lock(mutex_);
    if (const auto found = subscriptions_.find({id, side});
        found != subscriptions_.end() && !found->second.armed)
        arm(found->first, found->second);
}

void Relay::close(QueueId id)
{
    const std::lock_guard lock(mutex_);
    for (const Side side : {Side::message, Side::room})
        if (subscriptions_.erase({id, side}))
            subscribe({id, side}, false);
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
                if (subscription.armed)
                    fire_if_ready(key, subscription);
        }
        std::ignore = wakeup.wait(epoch, never);
    }
}

void Relay::arm(Key key, Subscription &subscription)
{
    eventfd_t count;
    eventfd_read(subscription.event.get(), &count);
    subscription.armed = true;
    subscribe(key, true);
    fire_if_ready(key, subscription);
}

void Relay::fire_if_ready(Key key, Subscription &subscription)
{
    if (!Fifo(memory_, key.first, subscription.config).ready(key.second))
        return;
    subscription.armed = false;
    subscribe(key, false);
    eventfd_write(subscription.event.get(), 1);
}

void Relay::subscribe(Key key, bool wanted)
{
    Fifo(memory_, key.first).waiters(key.second).set_polling(self_, wanted);
}

} // namespace hdc::queue
