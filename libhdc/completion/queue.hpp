// SPDX-License-Identifier: GPL-2.0 OR MIT
#pragma once

#include "base/biased_lock.hpp"
#include "completion/member.hpp"
#include "wait/poller.hpp"
#include "wait/waiter.hpp"

#include <vector>

namespace hdc {

// Collects the news of many members. Any thread may call it, until one closes it.
//
// Whoever sleeps on the descriptor would miss the news of polled members, so while there are any
// and somebody may be asleep, the descriptor is kept readable.
class CompletionQueue final : public Forecast {
public:
    struct Closer {
        void operator()(CompletionQueue *queue) const;
    };

    using Owner = std::unique_ptr<CompletionQueue, Closer>;
    using Completions = Member::Completions;

    static Result<Owner> open(hdc_wait_policy policy, LockLevel level = LockLevel::queue);

    CompletionQueue(hdc_wait_policy policy, LockLevel level);

    Result<> add(Member &member, uint64_t cookie);
    bool contains(Member &member) const;

    // False if it was not here.
    bool remove(Member &member);

    // The same for the member that an object keeps in `slot` from its first time in a queue.
    template <class Kind, class... Arguments>
    Result<> add_as(ObserverSlot &slot, uint64_t cookie, Arguments &...arguments)
    {
        Observer *member = slot.get() ?: &slot.install(std::make_unique<Kind>(arguments...));
        if (auto *own = dynamic_cast<Kind *>(member))
            return add(*own, cookie);
        return fail_plainly(EBUSY, "the session belongs to a jetty");
    }

    template <class Kind>
    Result<> remove_as(Observer *observer)
    {
        HDC_TRY(origin.check());
        auto *member = dynamic_cast<Kind *>(observer);
        return member && remove(*member) ? Result<>() : not_a_member();
    }

    static Failure not_a_member();

    // Gives 0 after a wake(). `out` is not empty.
    Result<size_t> poll(Completions out, Deadline &deadline);

    // From now on, a poll that gives up arms the descriptor.
    Result<int> fd();
    void wake();
    void shut_down();

    // For a member of another queue that stands for this one. The last two are as in Waitable.
    int fd_for_outer_queue();
    int64_t arm_all();
    Spin spin_kind();

    bool periodic() const override { return any_periodic_; }
    Window next_window(int64_t now) override;
    void expect() override;
    void start_polling(const Window &window, int64_t now) override;
    void count_polling(int64_t spent_ns) override;

    const Origin origin;

private:
    friend Member;
    class Wait;

    // What ends a poll: a count, or one of these.
    using PollResult = ssize_t;
    static constexpr PollResult kNothing = 0;
    static constexpr PollResult kWoken = -1;
    static constexpr PollResult kShutDown = -2;

    static constexpr unsigned kWakeFlag = 1;
    static constexpr unsigned kNotifyFlag = 2;
    static constexpr unsigned kShutdownFlag = 4;

    void pace();
    void post_notification(Member &member);

    // The rest need the lock.
    PollResult collect(Completions out);
    PollResult collect_last(Completions out, bool kernel_polled);
    PollResult handle_flags();
    size_t serve(List<Member> &members, Completions out);
    size_t serve_both(Completions out);
    void note_arrival(Member &member);
    bool poll_kernel_if_due();
    void poll_kernel(int64_t now);
    void take_notifications();
    void trim_members();
    void schedule_trims(Member &member);
    bool set_timer(int64_t recheck_at);
    void activate(Member &member);
    void arm(Member &member);
    void arm_those_idle_before(int64_t moment);
    bool arm_polled();
    Spin spin_kind_locked();
    void signal_sleepers();
    void unlink(Member &member);
    bool any_polled() const { return !high_.empty() || !low_.empty(); }

    BiasedLock lock_;
    List<Member> high_; // polled, like low_
    List<Member> low_;
    std::atomic<unsigned> flags_ = 0;
    int64_t kernel_polled_at_ = 0;
    unsigned low_passed_over_ = 0;
    std::atomic<unsigned> sleepers_ = 0; // an event loop or an outer queue counts for good
    bool descriptor_in_use_ = false;
    bool signalled_ = false;
    bool kernel_poll_due_ = false;
    Relaxed<bool> any_periodic_{false};
    Waiter waiter_;
    List<Member> armed_;
    List<Member> to_recheck_; // armed, but to be asked again at recheck_at_
    int64_t recheck_at_ = kNever;
    List<Member::TrimEntry> to_trim_;
    int64_t trim_at_ = kNever;
    std::vector<Member *> periodic_;
    Member *due_next_ = nullptr; // whose window next_window() gave
    std::atomic<Member *> notified_ = nullptr;
    std::optional<Poller> poller_{std::in_place}; // until the close
    std::shared_ptr<CompletionQueue> self_;       // likewise
};

} // namespace hdc
