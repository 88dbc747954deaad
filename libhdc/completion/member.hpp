// SPDX-License-Identifier: GPL-2.0 OR MIT
#pragma once

#include "base/list.hpp"
#include "session/session.hpp"

#include <hdc/cq.h>

namespace hdc {

class CompletionQueue;

// Something that a completion queue reports on. While it is hot the queue asks it on every poll;
// while it is cold, only an edge on its descriptor or a notify makes it hot again. A derived class
// must call leave_queue() first thing in its destructor.
class Member : public Observer, public ListNode<Member> {
public:
    bool in_queue();

    // Call after a change that no edge will announce. Make that change with a sequentially
    // consistent store, or under a lock that arm() takes.
    [[gnu::always_inline]] void notify()
    {
        if (!hot_.load()) [[unlikely]]
            notify_queue();
    }

protected:
    // What a session's member wants to be woken for.
    struct Interest {
        bool data;
        bool room;
        bool end;
    };

    explicit Member(int descriptor) : descriptor_(descriptor) {}
    explicit Member(Session &session);

    void leave_queue();

    // The queue calls these three under its lock. start() comes each time the member is added.
    virtual void start() {}
    virtual size_t collect(std::span<hdc_completion> room) = 0;

    // Prepares an edge for the next news. False if there is news already.
    virtual bool arm() = 0;
    bool arm_session(Interest interest);

    // Whether the session's ring has been found empty since its reader was last paced.
    bool caught_up() const { return caught_up_.load(std::memory_order_relaxed); }
    void note_caught_up(bool so = true) { caught_up_.store(so, std::memory_order_relaxed); }

    Session &session() const { return *session_; }
    uint64_t cookie() const { return cookie_; }

private:
    friend CompletionQueue;

    void notify_queue();
    bool wants_hold_off();

    Session *const session_ = nullptr;
    const int descriptor_;
    const bool low_priority_ = false;
    const bool worth_spinning_for_ = false;
    std::atomic<bool> hot_ = true;
    std::atomic<bool> caught_up_ = false;

    // Under the queue's lock.
    bool signals_eventfd_ = false;
    uint64_t cookie_ = 0;
    int64_t active_at_ = 0;

    std::atomic<bool> notified_ = false;
    Member *next_notified_ = nullptr;

    // Taken after all gates. The queue's memory outlives its close for as long as this refers to
    // it.
    std::mutex queue_mutex_;
    std::shared_ptr<CompletionQueue> queue_;
};

} // namespace hdc
