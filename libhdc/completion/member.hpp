// SPDX-License-Identifier: GPL-2.0 OR MIT
#pragma once

#include "base/list.hpp"
#include "base/mutex.hpp"
#include "wait/observer.hpp"
#include "wait/waitable.hpp"

#include <hdc/cq.h>
#include <optional>
#include <span>

namespace hdc {

class CompletionQueue;

// Something that a completion queue reports on. While it is "polled" the queue asks it on every
// poll. While it is "armed", only an edge on its descriptor or notify() has it asked again. A
// derived class must call leave_queue() first thing in its destructor.
class Member : public Observer, public ListNode<Member> {
public:
    using Completions = std::span<hdc_completion>;

    bool in_queue();

    // Call after a change that no edge will announce. Make that change with a sequentially
    // consistent store, or under a lock that arm() takes. Pairs with CompletionQueue::arm().
    [[gnu::always_inline]] void notify() final
    {
        if (!polled_.load() && !notified_.load()) [[unlikely]]
            notify_queue();
    }

    void ask_for_trims() final;

protected:
    struct Traits {
        int fd = -1;            // to watch by edge, if it has one
        bool in_memory = false; // collect() makes no system call, and so is worth spinning on
        bool low_priority = false;

        // For anticipation, either where the member's own predictor counts or what stands for one.
        hdc_anticipation_stats *anticipation = nullptr;
        Forecast *forecast = nullptr;
    };

    explicit Member(const Traits &traits);

    void leave_queue();
    uint64_t cookie() const { return cookie_; }
    bool periodic() const { return forecast_ && forecast_->periodic(); }

    // The queue calls the rest under its lock. start() comes each time the member is added.
    virtual void start() {}
    virtual size_t collect(Completions out) = 0;
    virtual void note_edge(bool /*hung_up*/) {}

    // These two are as in Waitable.
    virtual int64_t arm() = 0;
    virtual Spin spin_kind() { return Spin::poll; }

    // How long to look away before the next collect(); see Pacer.
    virtual int64_t take_hold_off_ns() { return 0; }

    // Gives back unused memory if that is due. Returns when to call it again, or kNever.
    virtual int64_t trim_if_due() { return kNever; }

    // When its peer last rang, or 0; see Predictor.
    virtual int64_t rung_at() { return 0; }

private:
    friend CompletionQueue;

    // What the latest look found, if the arrival of the next news is to be noted.
    enum class Awaited : uint8_t { no, in_memory, by_edge };

    struct TrimEntry : ListNode<TrimEntry> {
        explicit TrimEntry(Member &own) : member(own) {}

        Member &member;
    };

    void notify_queue();
    void observe_arrival();

    const Traits traits_;
    std::atomic<bool> polled_ = true;

    // Under the queue's lock.
    Awaited awaited_ = Awaited::no;
    bool in_window_ = false;
    uint64_t cookie_ = 0;
    int64_t active_at_ = 0;
    std::optional<Predictor> predictor_;
    Forecast *forecast_;
    TrimEntry trim_entry_{*this};

    std::atomic<bool> wants_trims_ = false;
    std::atomic<bool> notified_ = false;
    Member *next_notified_ = nullptr;

    // Taken after all other locks. The queue's memory outlives its close while this refers to it.
    Mutex queue_mutex_;
    std::shared_ptr<CompletionQueue> queue_;
};

} // namespace hdc
