// SPDX-License-Identifier: GPL-2.0 OR MIT
#pragma once

#include "queue/fifo.hpp"

#include <map>
#include <mutex>
#include <thread>

namespace hdc::queue {

// A member's descriptors for event loops. Other members can wake only a futex, so a thread turns
// their wake-ups into events. Any thread may call it.
class Relay {
public:
    Relay(const Memory &memory, MemberId self) : memory_(memory), self_(self) {}
    ~Relay();

    Result<int> descriptor(const Fifo &fifo, Side side);

    // Call when the queue has been found empty, or full.
    void rearm(QueueId id, Side side);
    void close(QueueId id);

private:
    using Key = std::pair<QueueId, Side>;

    struct Subscription {
        Fd event;
        QueueConfig config;
        bool armed;
    };

    void run();
    void arm(Key key, Subscription &subscription);
    void fire_if_ready(Key key, Subscription &subscription);
    void subscribe(Key key, bool wanted);

    const Memory &memory_;
    const MemberId self_;
    std::mutex mutex_; // guards the rest
    std::map<Key, Subscription> subscriptions_;
    bool stopping_ = false;
    std::thread thread_;
};

} // namespace hdc::queue
