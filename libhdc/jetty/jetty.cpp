// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "jetty/jetty.hpp"

#include "session/receiver_inline.hpp"
#include "session/runs.hpp"
#include "session/sender_inline.hpp"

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

template <class Entry, class Request>
[[gnu::always_inline]] inline Result<size_t> enqueue(RequestQueue<Entry> &queue,
                                                     std::span<const Request> requests)
{
    const size_t most = std::min(requests.size(), queue.space());
    const auto entries = queue.from(queue.posted);
    size_t count = 0;
    for (; count < most; count++) {
        const auto &[pointer, size, cookie] = requests[count];
        if (!pointer && size > 0) [[unlikely]]
            break;
        entries[count] = {pointer, size, cookie};
    }
    if (count == 0 && !requests.empty()) [[unlikely]]
        return most == 0 ? fail_plainly(ENOBUFS, "the jetty's depth is used up")
                         : fail_plainly(EINVAL, "a request's pointer is null");
    queue.posted += count;
    return count;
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
    : SessionMember(session), sends_(send_depth), receives_(recv_depth)
{
}

Result<Jetty *> Jetty::open(Session &session, CompletionQueue *queue,
                            const hdc_jetty_options &options)
{
    HDC_TRY(session.origin().check());
    HDC_TRY(check(options));
    if (!is_unobserved(session))
        return fail_plainly(EBUSY, "the session is in a completion queue or a jetty");
    std::unique_ptr<Jetty> jetty(new Jetty(session, options.send_depth ?: HDC_JETTY_DEFAULT_DEPTH,
                                           options.recv_depth ?: HDC_JETTY_DEFAULT_DEPTH));
    if (!queue) {
        jetty->own_queue_ = HDC_TRY(CompletionQueue::open(session.wait_policy()));
        queue = jetty->own_queue_.get();
    }
    session.observer().clear();
    HDC_TRY(queue->add(*jetty, options.cookie));
    Jetty *opened = jetty.get();
    session.observer().install(std::move(jetty));
    return opened;
}

Result<size_t> Jetty::post(std::span<const hdc_send_request> requests)
{
    HDC_TRY(origin_.check());
    const Guard guard(lock_);
    const bool in_step = sends_done_ == sends_.posted;
    // A lone request goes before it is recorded, since the peer may be waiting for just that.
    const bool lone = in_step && requests.size() == 1 && sends_.space() > 0 && requests[0].data;
    Sender &sender = session().sender;
    const auto outcome =
        lone ? sender.try_small(requests[0].data, requests[0].size) : Sender::FastResult::declined;
    const size_t count = HDC_TRY(enqueue(sends_, requests));
    if (outcome != Sender::FastResult::declined) {
        if (const Result<> sent = sender.finish(outcome); !sent) [[unlikely]]
            sends_.from(sends_done_)[0].status = -sent.error().code;
        sends_done_++;
    } else if (in_step) {
        sends_done_ += sender.send_run(
            count, [&](size_t i) { return std::pair(requests[i].data, requests[i].size); });
        if (sends_done_ != sends_.posted)
            advance_sends();
    }
    notify();
    return count;
}

Result<size_t> Jetty::post(std::span<const hdc_recv_request> requests)
{
    HDC_TRY(origin_.check());
    const Guard guard(lock_);
    if (receives_.empty())
        notify();
    return enqueue(receives_, requests);
}

Result<size_t> Jetty::poll(Completions out, Deadline deadline)
{
    HDC_TRY(origin_.check());
    if (!own_queue_)
        return fail_plainly(EBUSY, "the jetty's completions go to its completion queue");
    Receiver &receiver = session().receiver;
    bool awaits_message;
    {
        const Guard guard(lock_);
        may_wait_ = !deadline.immediate();
        awaits_message = may_wait_ && sends_.empty() && !receives_.empty();
        // A reader that has caught up with its writer is paced before it looks again.
        if (const size_t count = awaits_message && receiver.caught_up() ? 0 : complete(out))
            return count;
    }
    if (awaits_message && receiver.spin_briefly()) {
        const Guard guard(lock_);
        if (const size_t count = complete_receives(out.first(1)))
            return count;
    }
    const size_t count = HDC_TRY(own_queue_->poll(out, deadline));
    if (out[0].events == HDC_CQ_ENDED)
        return session().failure(-out[0].status);
    return count;
}

// The queue would hear of it from the kernel too, but not at once.
void Jetty::shut_down()
{
    session().shut_down();
    const Guard guard(lock_);
    notify();
}

size_t Jetty::collect(Completions out)
{
    const Guard guard(lock_);
    if (const size_t count = complete(out))
        return count;
    if (end_reported_ || !finished())
        return 0;
    // Every poll of a jetty by itself has to fail from now on.
    end_reported_ = !own_queue_;
    out[0] = {cookie(), 0, 0, HDC_CQ_ENDED, -session().state()};
    return 1;
}

int64_t Jetty::arm()
{
    const Guard guard(lock_);
    if (sends_.polled != sends_done_)
        return kAtOnce;
    const bool receiving = !receives_.empty();
    return session().arm(
        {.message = receiving, .room = !sends_.empty(), .end = receiving || !end_reported_});
}

// When completions do not all fit, the two directions take turns to go first.
[[gnu::always_inline]] inline size_t Jetty::complete(Completions out)
{
    if (sends_.empty())
        return complete_receives(out);
    size_t count = receives_first_ ? complete_receives(out) : 0;
    count += complete_sends(out.subspan(count));
    if (!receives_first_)
        count += complete_receives(out.subspan(count));
    receives_first_ = count == out.size() && !receives_first_;
    return count;
}

[[gnu::always_inline]] inline size_t Jetty::complete_sends(Completions out)
{
    if (sends_done_ != sends_.posted && session().sender.ready()) [[unlikely]]
        advance_sends();
    const size_t count = std::min<size_t>(out.size(), sends_done_ - sends_.polled);
    const auto sends = sends_.from(sends_.polled);
    const uint64_t own_cookie = cookie();
    for (size_t i = 0; i < count; i++)
        out[i] = {own_cookie, sends[i].cookie, sends[i].size, HDC_CQ_SENT, sends[i].status};
    sends_.polled += count;
    return count;
}

[[gnu::always_inline]] inline size_t Jetty::complete_receives(Completions out)
{
    const size_t most = std::min<size_t>(out.size(), receives_.posted - receives_.polled);
    const auto requests = receives_.from(receives_.polled);
    const uint64_t own_cookie = cookie();
    size_t count = 0;
    while (count < most) {
        const size_t first = count;
        count += session().receiver.receive_run(
            most - first,
            [&](size_t i) {
                return std::pair(requests[first + i].buffer, requests[first + i].capacity);
            },
            [&](size_t i, size_t size) {
                out[first + i] = {own_cookie, requests[first + i].cookie, size, HDC_CQ_RECEIVED, 0};
            });
        if (count == most || !receive_one(requests[count], out[count]))
            break;
        count++;
    }
    receives_.polled += count;
    return count;
}

// A poll that may wait copies a long message out while the peer is still copying it in.
bool Jetty::receive_along(const hdc_recv_request &request, hdc_completion &completion)
{
    const std::span buffer(static_cast<std::byte *>(request.buffer), request.capacity);
    const ssize_t size = without_throwing([&]() -> Result<ssize_t> {
                             return session().receiver.try_copy_along(buffer);
                         }).value_or(-1);
    if (size >= 0)
        completion = {cookie(), request.cookie, static_cast<size_t>(size), HDC_CQ_RECEIVED, 0};
    return size >= 0;
}

void Jetty::advance_sends()
{
    while (sends_done_ != sends_.posted && send_one(sends_.from(sends_done_)[0]))
        sends_done_++;
}

// False if there is no room.
bool Jetty::send_one(Send &send)
{
    const Result<> sent =
        without_throwing([&] { return session().sender.send(send.data, send.size, Deadline(0)); });
    if (failed_with(sent, EAGAIN))
        return false;
    send.status = sent ? 0 : -sent.error().code;
    return true;
}

// False if there is no message.
bool Jetty::receive_one(const hdc_recv_request &request, hdc_completion &completion)
{
    Receiver &receiver = session().receiver;
    const Receiver::Next next = receiver.look();
    if (next == Receiver::Next::nothing)
        return false;
    if (next == Receiver::Next::partial)
        return may_wait_ && receive_along(request, completion);
    const ssize_t fast = receiver.try_copy_fast(request.buffer, request.capacity);
    const Result<size_t> size = fast >= 0 ? static_cast<size_t>(fast) : without_throwing([&] {
        return receiver.receive(request.buffer, request.capacity, Deadline(0));
    });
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
    return sends_.empty() && receives_.empty() && session().state() != 0 &&
           session().receiver.look() == Receiver::Next::end;
}

} // namespace hdc
