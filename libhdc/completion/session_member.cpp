// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "completion/session_member.hpp"

#include "base/sleep.hpp"

namespace hdc {
namespace {

constexpr int64_t kHiddenEndInterval = 20 * kMillisecond;

class PlainSession final : public SessionMember {
public:
    PlainSession(Session &session, EndReport end_report)
        : SessionMember(session), end_repeats_(end_report == EndReport::repeats)
    {
    }

    ~PlainSession() override { leave_queue(); }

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

    void start() override
    {
        end_reported_ = false;
        paused_.store(false);
        wants_room_.store(!session().sender.ready());
    }

    bool wants_end() const { return end_repeats_ ? !paused_ : !end_reported_; }

    size_t collect(Completions out) override
    {
        uint32_t events = 0;
        int status = 0;
        const Receiver::Next next = session().receiver.look();
        if (next == Receiver::Next::message && !paused_.load(std::memory_order_relaxed)) {
            events = HDC_CQ_DATA;
        } else if (next == Receiver::Next::end && wants_end()) {
            end_reported_ = true;
            events = HDC_CQ_ENDED;
            status = -session().state();
        }
        if (wants_room_.load(std::memory_order_relaxed) && session().sender.ready()) {
            wants_room_.store(false);
            events |= HDC_CQ_ROOM;
        }
        if (events == 0)
            return 0;
        out[0] = {cookie(), 0, 0, events, status};
        return 1;
    }

    int64_t arm() override
    {
        const int64_t limit =
            session().arm({.message = !paused_, .room = wants_room_, .end = wants_end()});
        // The end may lie behind unread messages, and nothing announces the receive of the last.
        const bool end_hidden = paused_ && wants_end() && session().state() != 0;
        return end_hidden ? std::min(limit, now_ns() + kHiddenEndInterval) : limit;
    }

    const bool end_repeats_;
    std::atomic<bool> paused_ = false;
    std::atomic<bool> wants_room_ = false;
    bool end_reported_ = false;
};

class ListenerMember final : public Member {
public:
    explicit ListenerMember(Listener &listener)
        : Member({.fd = listener.clients.fd()}), clients_(listener.clients)
    {
    }

    ~ListenerMember() override { leave_queue(); }

private:
    void start() override { end_reported_ = false; }

    size_t collect(Completions out) override
    {
        if (!has_news())
            return 0;
        end_reported_ = clients_.is_shut_down();
        out[0] = end_reported_ ? hdc_completion{cookie(), 0, 0, HDC_CQ_ENDED, -ESHUTDOWN}
                               : hdc_completion{cookie(), 0, 0, HDC_CQ_CONNECTION, 0};
        return 1;
    }

    int64_t arm() override { return has_news() ? kAtOnce : kNever; }

    // A failure to look is no proof that there is nothing.
    bool has_news() const
    {
        Deadline at_once(0);
        return !end_reported_ && await_readable(clients_.fd(), at_once).value_or(true);
    }

    AcceptQueue &clients_;
    bool end_reported_ = false;
};

} // namespace

SessionMember::SessionMember(Session &session)
    : Member({.fd = session.bell_fd(),
              .in_memory = true,
              .low_priority = session.info().priority == HDC_PRIORITY_LOW,
              .anticipation = &session.receive_anticipation()}),
      session_(session)
{
}

void SessionMember::note_edge(bool hung_up)
{
    if (hung_up)
        std::ignore = session_.check_alive();
}

Result<> add_to_queue(CompletionQueue &queue, Session &session, uint64_t cookie,
                      EndReport end_report)
{
    HDC_TRY(session.origin().check());
    return queue.add_as<PlainSession>(session.observer(), cookie, session, end_report);
}

Result<> add_to_queue(CompletionQueue &queue, Listener &listener, uint64_t cookie)
{
    HDC_TRY(listener.origin.check());
    return queue.add_as<ListenerMember>(listener.observer, cookie, listener);
}

Result<> remove_from_queue(CompletionQueue &queue, Session &session)
{
    HDC_TRY(session.origin().check());
    return queue.remove_as<PlainSession>(session.observer().get());
}

Result<> remove_from_queue(CompletionQueue &queue, Listener &listener)
{
    HDC_TRY(listener.origin.check());
    return queue.remove_as<ListenerMember>(listener.observer.get());
}

Result<> pause_in_queue(CompletionQueue &queue, Session &session, bool paused)
{
    HDC_TRY(session.origin().check());
    auto *member = dynamic_cast<PlainSession *>(session.observer().get());
    if (!member || !queue.contains(*member))
        return CompletionQueue::not_a_member();
    member->pause(paused);
    return {};
}

bool is_unobserved(Session &session)
{
    Observer *observer = session.observer().get();
    auto *member = dynamic_cast<PlainSession *>(observer);
    return !observer || (member && !member->in_queue());
}

} // namespace hdc
