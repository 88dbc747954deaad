// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "completion/session_member.hpp"

#include <poll.h>

namespace hdc {
namespace {

class SessionMember final : public Member {
public:
    explicit SessionMember(Session &watched) : Member(watched) {}
    ~SessionMember() override { leave_queue(); }

    void pause(bool paused)
    {
        paused_.store(paused);
        if (!paused)
            notify();
    }

private:
    void found_no_room() override
    {
        if (!wants_room_.exchange(true))
            notify();
    }

    // A receive that arms the descriptor also clears it of rings for room.
    void found_no_message() override
    {
        note_caught_up();
        if (wants_room_.load())
            notify();
    }

    void start() override
    {
        end_reported_ = false;
        paused_.store(false);
        wants_room_.store(!session().sender.ready(false));
    }

    size_t collect(std::span<hdc_completion> room) override
    {
        uint32_t events = 0;
        int status = 0;
        const Receiver::Next next = session().receiver.look();
        if (next == Receiver::Next::nothing) {
            note_caught_up();
        } else if (next == Receiver::Next::message) {
            events = paused_.load(std::memory_order_relaxed) ? 0 : HDC_CQ_DATA;
        } else if (!std::exchange(end_reported_, true)) {
            events = HDC_CQ_ENDED;
            status = -session().channel.state();
        }
        if (wants_room_.load(std::memory_order_relaxed) && session().sender.ready(false)) {
            wants_room_.store(false);
            events |= HDC_CQ_ROOM;
        }
        if (events == 0)
            return 0;
        room[0] = {cookie(), 0, 0, events, status};
        return 1;
    }

    bool arm() override
    {
        return arm_session({.data = !paused_, .room = wants_room_, .end = !end_reported_});
    }

    std::atomic<bool> paused_ = false;
    std::atomic<bool> wants_room_ = false;
    bool end_reported_ = false;
};

class ListenerMember final : public Member {
public:
    explicit ListenerMember(Listener &listener)
        : Member(listener.clients.fd()), clients_(listener.clients)
    {
    }

    ~ListenerMember() override { leave_queue(); }

private:
    void start() override { end_reported_ = false; }

    size_t collect(std::span<hdc_completion> room) override
    {
        if (!has_news())
            return 0;
        end_reported_ = clients_.is_shut_down();
        room[0] = end_reported_ ? hdc_completion{cookie(), 0, 0, HDC_CQ_ENDED, -ESHUTDOWN}
                                : hdc_completion{cookie(), 0, 0, HDC_CQ_CONNECTION, 0};
        return 1;
    }

    bool arm() override { return !has_news(); }

    // A failure to look is no proof that there is nothing.
    bool has_news() const
    {
        Deadline at_once(0);
        return !end_reported_ && await_readable(clients_.fd(), at_once).value_or(true);
    }

    AcceptQueue &clients_;
    bool end_reported_ = false;
};

template <class Kind, class Watched>
Result<> add(CompletionQueue &queue, Watched &watched, ObserverSlot &slot, uint64_t cookie)
{
    if (!slot.get())
        slot.install(std::make_unique<Kind>(watched));
    auto *member = dynamic_cast<Kind *>(slot.get());
    if (!member)
        return fail_plainly(EBUSY, "the session belongs to a jetty");
    return queue.add(*member, cookie);
}

Failure not_a_member()
{
    return fail_plainly(ENOENT, "it is not in this completion queue");
}

template <class Kind>
Result<> remove(CompletionQueue &queue, const ObserverSlot &slot)
{
    HDC_TRY(queue.origin.check());
    auto *member = dynamic_cast<Kind *>(slot.get());
    if (!member || !queue.remove(*member))
        return not_a_member();
    return {};
}

} // namespace

Result<> add_to_queue(CompletionQueue &queue, Session &session, uint64_t cookie)
{
    HDC_TRY(session.channel.origin.check());
    return add<SessionMember>(queue, session, session.channel.observer, cookie);
}

Result<> add_to_queue(CompletionQueue &queue, Listener &listener, uint64_t cookie)
{
    HDC_TRY(listener.origin.check());
    return add<ListenerMember>(queue, listener, listener.observer, cookie);
}

Result<> remove_from_queue(CompletionQueue &queue, Session &session)
{
    HDC_TRY(session.channel.origin.check());
    return remove<SessionMember>(queue, session.channel.observer);
}

Result<> remove_from_queue(CompletionQueue &queue, Listener &listener)
{
    HDC_TRY(listener.origin.check());
    return remove<ListenerMember>(queue, listener.observer);
}

Result<> pause_in_queue(CompletionQueue &queue, Session &session, bool paused)
{
    HDC_TRY(session.channel.origin.check());
    auto *member = dynamic_cast<SessionMember *>(session.channel.observer.get());
    if (!member || !queue.contains(*member))
        return not_a_member();
    member->pause(paused);
    return {};
}

bool is_unobserved(Session &session)
{
    Observer *observer = session.channel.observer.get();
    auto *member = dynamic_cast<SessionMember *>(observer);
    return !observer || (member && !member->in_queue());
}

} // namespace hdc
