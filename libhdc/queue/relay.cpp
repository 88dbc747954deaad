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
    memory_.root().members[self_].relay.notify();
    thread_.join();
}

Result<int> Relay::descriptor(const Fifo &fifo, Side side)
{
    const std::lock_guard lock(mutex_);
    if (!thread_.joinable())
        thread_ = HDC_TRY(start_thread("hdc-relay", [this] { run(); }));
    const Key key{fifo.id(), side};
    if (!watches_.contains(key))
        watches_.emplace(key, Watch{HDC_TRY(create_eventfd()), {}, false});
    Watch &watch = watches_.at(key);
    if (std::exchange(watch.config, fifo.config()).incarnation() != fifo.config().incarnation())
        arm(key, watch);
    return watch.event.get();
}

void Relay::rearm(QueueId id, Side side)
{
    const std::lock_guard lock(mutex_);
    if (const auto found = watches_.find({id, side});
        found != watches_.end() && !found->second.armed)
        arm(found->first, found->second);
}

void Relay::close(QueueId id)
{
    const std::lock_guard lock(mutex_);
    for (const Side side : {Side::message, Side::room})
        if (watches_.erase({id, side}))
            subscribe({id, side}, false);
}

void Relay::run()
{
    Event &bell = memory_.root().members[self_].relay;
    for (Deadline never(-1);;) {
        const uint32_t ticket = bell.ticket();
        {
            const std::lock_guard lock(mutex_);
            if (stopping_)
                return;
            for (auto &[key, watch] : watches_)
                if (watch.armed)
                    fire_if_ready(key, watch);
        }
        std::ignore = bell.sleep(ticket, never);
    }
}

void Relay::arm(Key key, Watch &watch)
{
    eventfd_t count;
    eventfd_read(watch.event.get(), &count);
    watch.armed = true;
    subscribe(key, true);
    fire_if_ready(key, watch);
}

void Relay::fire_if_ready(Key key, Watch &watch)
{
    if (!Fifo(memory_, key.first, watch.config).ready(key.second))
        return;
    watch.armed = false;
    subscribe(key, false);
    eventfd_write(watch.event.get(), 1);
}

void Relay::subscribe(Key key, bool wanted)
{
    Fifo(memory_, key.first).waiters(key.second).set_polling(self_, wanted);
}

} // namespace hdc::queue
