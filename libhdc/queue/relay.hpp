// SPDX-License-Identifier: GPL-2.0 OR MIT
#pragma once

#include "base/mutex.hpp"
#include "base/thread.hpp"
#include "queue/fifo.hpp"
#include "wait/observer.hpp"

#include <map>
#include <optional>

namespace hdc::queue {

// Serves a member's event loops and completion queues. Other members can wake only a futex, so a
// thread passes their wake-ups on to descriptors and observers. Any thread may call it.
class Relay {
public:
    Relay(const Memory &memory, MemberId self) : memory_(memory), self_(self) {}
    ~Relay();

    Result<int> descriptor(const Fifo &fifo, Side side);

    // Call when the queue has been found empty, or full.
    void rearm_descriptor(QueueId id, Side side);

    // The observer is notified when the queue is destroyed, and once after each arm() when that
    // side is ready. It must outlive the relay.
    Result<> observe(const Fifo &fifo, Side side, Observer &observer);
    void arm(QueueId id, Side side);

    void close(QueueId id);

private:
    using Key = std::pair<QueueId, Side>;

    struct Subscription {
        Fd event;
        Observer *observer = nullptr;
        QueueConfig config{};
        bool armed = false;
        bool signalled = false; // the event is readable
    };

    void run();

    // These need the mutex.
    Result<Subscription *> subscribe(const Fifo &fifo, Side side);
    void rearm_descriptor(Key key, Subscription &subscription);
    void arm(Key key, Subscription &subscription);
    void fire_if_ready(Key key, Subscription &subscription);
    void set_polling(Key key, bool polling);

    const Memory &memory_;
    const MemberId self_;
    Mutex mutex_; // guards the rest
    std::map<Key, Subscription> subscriptions_;
    bool stopping_ = false;
    std::optional<Thread> thread_;
};

} // namespace hdc::queue
