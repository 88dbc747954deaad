// SPDX-License-Identifier: GPL-2.0 OR MIT
#pragma once

#include "completion/member.hpp"
#include "completion/poller.hpp"

namespace hdc {

// Collects the news of many members. Any thread may call it, until one closes it.
//
// Whoever sleeps on the descriptor would miss the news of hot members, so while there are any and
// somebody may be asleep, the descriptor is kept readable.
class CompletionQueue {
public:
    struct Closer {
        void operator()(CompletionQueue *queue) const;
    };

    using Owner = std::unique_ptr<CompletionQueue, Closer>;

    static Result<Owner> open(hdc_wait_policy policy);

    CompletionQueue(Poller edges, hdc_wait_policy policy)
        : spinner_(policy), poller_(std::move(edges))
    {
    }

    Result<> add(Member &member, uint64_t cookie);
    bool contains(Member &member) const;

    // False if it was not here.
    bool remove(Member &member);

    // Gives 0 after a wake(). `room` is not empty.
    Result<size_t> poll(std::span<hdc_completion> room, Deadline &deadline);

    int fd();
    void wake();
    void shut_down();

    const Origin origin;

private:
    friend Member;

    using Lock = BiasedLock<LockLevel::outer>::Lock;
    using Room = std::span<hdc_completion>;

    // What ends a poll: a count, or one of these.
    using PollResult = ssize_t;
    static constexpr PollResult kNothing = 0;
    static constexpr PollResult kWoken = -1;
    static constexpr PollResult kShutDown = -2;

    static constexpr unsigned kWakeFlag = 1;
    static constexpr unsigned kNotifyFlag = 2;
    static constexpr unsigned kShutdownFlag = 4;

    void pace();
    PollResult spin(Room room, bool same_cpu, Deadline &deadline);
    Result<PollResult> rest(Room room, Deadline &deadline);
    void post_notification(Member &member);

    // The rest need the lock.
    PollResult collect(Room room);
    PollResult attend();
    size_t serve(List<Member> &members, Room room);
    size_t serve_both(Room room);
    void look_if_due();
    void look(int64_t now);
    void take_notifications();
    void heat(Member &member);
    void cool(Member &member);
    void cool_those_idle_before(int64_t moment);
    void keep_sleepers_informed();
    void unlink(Member &member);
    bool any_hot() const { return !high_.empty() || !low_.empty(); }

    BiasedLock<LockLevel::outer> lock_;
    List<Member> high_;
    List<Member> low_;
    std::atomic<unsigned> flags_ = 0;
    int64_t looked_at_ = 0;
    unsigned low_passed_over_ = 0;
    unsigned sleepers_ = 0;
    bool descriptor_in_use_ = false;
    bool raised_ = false;
    Spinner spinner_;
    List<Member> cold_;
    std::atomic<Member *> notified_ = nullptr;
    std::optional<Poller> poller_;          // until the close
    std::shared_ptr<CompletionQueue> self_; // likewise
};

} // namespace hdc
