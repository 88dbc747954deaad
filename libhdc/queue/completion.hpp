// SPDX-License-Identifier: GPL-2.0 OR MIT
#pragma once

#include "completion/queue.hpp"
#include "queue/transfer.hpp"

namespace hdc::queue {

// A buffer queue in a completion queue. It has no descriptor, since the relay notifies it directly.
class QueueMember final : public hdc::Member {
public:
    QueueMember(const Memory &memory, QueueId id, MemberId self, const Transfer &transfer,
                Relay &relay);
    ~QueueMember() override { leave_queue(); }

    // `wanted` has bits of hdc_ready.
    Result<> add_to(CompletionQueue &queue, const Fifo &fifo, unsigned wanted, uint64_t cookie);

    using hdc::Member::leave_queue;

private:
    void found_no_room() override;
    void start() override { end_reported_ = false; }
    size_t collect(Completions out) override;
    int64_t arm() override;
    Spin spin_kind() override
    {
        return transfer_.spin_kind(fifo().waiters(Side::message), periodic());
    }
    int64_t rung_at() override { return fifo().waiters(Side::message).rung_at; }

    Fifo fifo() const { return {memory_, id_, config_}; }
    hdc_completion news() const;

    const Memory &memory_;
    const QueueId id_;
    const MemberId self_;
    const Transfer &transfer_;
    Relay &relay_;
    Relaxed<QueueConfig> config_{};
    Relaxed<unsigned> wanted_{0};
    std::atomic<bool> wants_room_ = false;
    bool end_reported_ = false;
};

} // namespace hdc::queue
