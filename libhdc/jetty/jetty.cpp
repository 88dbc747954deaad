// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "jetty/jetty.hpp"

#include "completion/watchers.hpp"

namespace hdc {
namespace {

Result<> check(const hdc_jetty_options &options)
{
    if (std::max(options.send_depth, options.recv_depth) > HDC_JETTY_MAX_DEPTH)
        return fail(EINVAL, "a jetty's depth is at most %d", HDC_JETTY_MAX_DEPTH);
    if (std::ranges::any_of(options.reserved, std::identity{}))
        return fail(EINVAL, "a reserved option is not zero");
    return {};
}

[[gnu::cold]] Failure refusal(size_t space)
{
    return space == 0 ? fail_plainly(ENOBUFS, "the jetty's depth is used up")
                      : fail_plainly(EINVAL, "a request's pointer is null");
}

// A request has to complete even if memory runs out.
template <class Call>
auto without_throwing(Call call) -> decltype(call())
{
    try {
        return call();
    } catch (const std::bad_alloc &) {
        return Failure(Error{ENOMEM});
    }
}

} // namespace

Jetty::Jetty(Session &session, size_t send_depth, size_t recv_depth)
    : Member(session), sends_(send_depth), receives_(recv_depth)
{
}

Result<Jetty *> Jetty::open(Session &session, CompletionQueue *queue,
                            const hdc_jetty_options &options)
{
    HDC_TRY(session.channel.origin.check());
    HDC_TRY(check(options));
    if (!is_unwatched(session))
        return fail_plainly(EBUSY, "the session is in a completion queue or a jetty");
    std::unique_ptr<Jetty> jetty(new Jetty(session, options.send_depth ?: HDC_JETTY_DEFAULT_DEPTH,
                                           options.recv_depth ?: HDC_JETTY_DEFAULT_DEPTH));
    if (!queue) {
        jetty->own_queue_ = HDC_TRY(CompletionQueue::open(session.channel.settings.wait_policy));
        queue = jetty->own_queue_.get();
    }
    session.channel.watcher.clear();
    HDC_TRY(queue->add(*jetty, options.cookie));
    Jetty *opened = jetty.get();
    session.channel.watcher.install(std::move(jetty));
    return opened;
}

Result<size_t> Jetty::post(std::span<const hdc_send_request> requests)
{
    HDC_TRY(origin_.check());
    const Lock lock(gate_);
    const size_t most = std::min(requests.size(), sends_.space());
    Sender &sender = session().sender;
    const uint64_t first = sends_.posted;
    bool in_step = sends_done_ == first;
    size_t count = 0;
    size_t sent = 0;
    for (; count < most; count++) {
        const auto [data, size, cookie] = requests[count];
        if (!data && size > 0) [[unlikely]]
            break;
        const Sender::Quick quick =
            in_step ? sender.try_quickly(data, size) : Sender::Quick::declined;
        Send &send = sends_[first + count] = {data, size, cookie, 0};
        if (quick == Sender::Quick::sent_but_peer_waits) [[unlikely]]
            sender.wake();
        else if (quick == Sender::Quick::declined)
            in_step = in_step && send_slowly(send);
        sent += in_step;
    }
    if (count == 0 && !requests.empty())
        return refusal(most);
    sends_.posted = first + count;
    sends_done_ += sent;
    nudge();
    return count;
}

Result<size_t> Jetty::post(std::span<const hdc_recv_request> requests)
{
    HDC_TRY(origin_.check());
    const Lock lock(gate_);
    const size_t most = std::min(requests.size(), receives_.space());
    const uint64_t first = receives_.posted;
    size_t count = 0;
    for (; count < most; count++) {
        const auto [buffer, capacity, cookie] = requests[count];
        if (!buffer && capacity > 0) [[unlikely]]
            break;
        receives_[first + count] = {buffer, capacity, cookie};
    }
    if (count == 0 && !requests.empty())
        return refusal(most);
    if (receives_.empty())
        nudge();
    receives_.posted = first + count;
    return count;
}

Result<size_t> Jetty::poll(Room room, Deadline deadline)
{
    HDC_TRY(origin_.check());
    if (!own_queue_)
        return fail_plainly(EBUSY, "the jetty's completions go to its completion queue");
    {
        // A reader that has caught up with its writer goes through the queue, which paces it.
        const Lock lock(gate_);
        const bool paced = caught_up() && sends_.empty() && !deadline.immediate();
        if (const size_t count = paced ? 0 : complete(room))
            return count;
    }
    const size_t count = HDC_TRY(own_queue_->poll(room, deadline));
    if (room[0].events == HDC_CQ_ENDED)
        return session().channel.failure(-room[0].status);
    return count;
}

// The queue would hear of it from the kernel too, but not at once.
void Jetty::shut_down()
{
    session().shut_down();
    const Lock lock(gate_);
    nudge();
}

size_t Jetty::collect(Room room)
{
    const Lock lock(gate_);
    if (const size_t count = complete(room))
        return count;
    if (end_reported_ || !finished())
        return 0;
    // Every poll of a jetty by itself has to fail from now on.
    end_reported_ = !own_queue_;
    room[0] = {cookie(), 0, 0, HDC_CQ_ENDED, -session().channel.state()};
    return 1;
}

bool Jetty::arm()
{
    const Lock lock(gate_);
    const bool receiving = !receives_.empty();
    return sends_.polled == sends_done_ &&
           arm_session(
               {.data = receiving, .room = !sends_.empty(), .end = receiving || !end_reported_});
}

// When completions do not all fit, the two directions take turns to go first.
size_t Jetty::complete(Room room)
{
    if (sends_.empty())
        return complete_receives(room);
    size_t count = receives_first_ ? complete_receives(room) : 0;
    count += complete_sends(room.subspan(count));
    if (!receives_first_)
        count += complete_receives(room.subspan(count));
    receives_first_ = count == room.size() && !receives_first_;
    return count;
}

size_t Jetty::complete_sends(Room room)
{
    if (sends_done_ != sends_.posted) [[unlikely]]
        advance_sends();
    const uint64_t first = sends_.polled;
    const size_t count = std::min<size_t>(room.size(), sends_done_ - first);
    const uint64_t own_cookie = cookie();
    for (size_t i = 0; i < count; i++) {
        const Send &send = sends_[first + i];
        room[i] = {own_cookie, send.cookie, send.size, HDC_CQ_SENT, send.status};
    }
    sends_.polled = first + count;
    return count;
}

size_t Jetty::complete_receives(Room room)
{
    Receiver &receiver = session().receiver;
    const uint64_t first = receives_.polled;
    const size_t most = std::min<size_t>(room.size(), receives_.posted - first);
    const uint64_t own_cookie = cookie();
    size_t count = 0;
    for (; count < most; count++) {
        const hdc_recv_request &request = receives_[first + count];
        const ssize_t size = receiver.try_quickly(request.buffer, request.capacity);
        if (size >= 0) [[likely]]
            room[count] = {own_cookie, request.cookie, static_cast<size_t>(size), HDC_CQ_RECEIVED,
                           0};
        else if (!receive_slowly(request, room[count]))
            break;
    }
    receives_.polled = first + count;
    return count;
}

void Jetty::advance_sends()
{
    Sender &sender = session().sender;
    if (!sender.ready(false))
        return;
    while (sends_done_ != sends_.posted && send_slowly(sends_[sends_done_]))
        sends_done_++;
}

// False if there is no room.
bool Jetty::send_slowly(Send &send)
{
    const Result<> sent =
        without_throwing([&] { return session().sender.send(send.data, send.size, Deadline(0)); });
    send.status = sent ? 0 : -sent.error().code;
    return send.status != -EAGAIN;
}

// False if there is no message.
bool Jetty::receive_slowly(const hdc_recv_request &request, hdc_completion &completion)
{
    Receiver &receiver = session().receiver;
    if (receiver.look() == Receiver::Sight::nothing) {
        note_caught_up();
        return false;
    }
    const Result<size_t> size = without_throwing(
        [&] { return receiver.receive(request.buffer, request.capacity, Deadline(0)); });
    if (failed_with(size, EAGAIN))
        return false;
    const Result<size_t> length =
        failed_with(size, EMSGSIZE) ? receiver.next_size(Deadline(0)) : size;
    completion = {cookie(), request.cookie, length.value_or(0), HDC_CQ_RECEIVED,
                  size ? 0 : -size.error().code};
    return true;
}

bool Jetty::finished()
{
    return sends_.empty() && receives_.empty() && session().channel.state() != 0 &&
           session().receiver.look() == Receiver::Sight::end;
}

} // namespace hdc
