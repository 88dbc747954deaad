// SPDX-License-Identifier: GPL-2.0 OR MIT
#pragma once

#include "queue/attachments.hpp"
#include "queue/relay.hpp"
#include "queue/router.hpp"

namespace hdc::queue {

// Enqueues and dequeues, with their waits. Any thread may call it.
//
// These paths pass no Fifo to a function that is out of line, and no value in a Result. Either
// would go through the stack, and reading it back waits for stores that have missed the cache.
class Transfer {
public:
    Transfer(const Memory &memory, pool::Buffers &buffers, Attachments &attachments,
             const DropPolicy &drop_policy, const Router &router, Relay &relay, MemberId self)
        : memory_(memory), buffers_(buffers), attachments_(attachments), drop_policy_(drop_policy),
          router_(router), relay_(relay), self_(self)
    {
    }

    Result<> enqueue(QueueId id, hdc_handle buffer, int64_t timeout_ns);
    Result<> enqueue_copy(QueueId id, std::span<const std::byte> data,
                          std::span<const std::byte> user_data, int64_t timeout_ns);
    Result<> dequeue(QueueId id, int64_t timeout_ns, hdc_buffer &out);
    Result<> dequeue_copy(QueueId id, int64_t timeout_ns, hdc_message &message);
    Result<> peek(QueueId id, int64_t timeout_ns, hdc_message &message);

    // From now on, a call that would wait fails instead. The caller wakes those that are asleep.
    // Pairs with Wait::arm(), which reads the flag after EventCount::prepare_wait().
    void shut_down() { shut_down_ = true; }
    bool is_shut_down() const { return shut_down_; }
    Result<> check_running() const;

    // Also notes where this thread runs.
    Spin spin_kind(const Waiters &waiters, bool periodic) const;

private:
    class Wait;

    template <class Stopwatch>
    Result<> push_or_wait(QueueId id, hdc_handle buffer, int64_t timeout_ns, Stopwatch &stopwatch);

    template <class Stopwatch, class Use>
    Result<> with_front(QueueId id, int64_t timeout_ns, Stopwatch &stopwatch, Use use);

    void announce_message(const Fifo &fifo) const
    {
        fifo.notify(Side::message, self_);
        router_.after_enqueue(fifo);
    }

    void announce_room(const Fifo &fifo) const
    {
        fifo.notify(Side::room, self_);
        router_.after_dequeue(fifo);
    }

    void notify_other_side(const Fifo &fifo, Side side);
    Result<> wait(QueueId id, QueueConfig config, Side side, Deadline &deadline);
    Result<> give_up(const Fifo &fifo, Side side, const Deadline &deadline);

    const Memory &memory_;
    pool::Buffers &buffers_;
    Attachments &attachments_;
    const DropPolicy &drop_policy_;
    const Router &router_;
    Relay &relay_;
    const MemberId self_;
    std::atomic<bool> shut_down_ = false;
};

} // namespace hdc::queue
