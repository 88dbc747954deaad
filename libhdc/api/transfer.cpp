// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "api/handles.hpp"

using namespace hdc;
using namespace hdc::api;

namespace {

// These stay out of line, so that the quick paths need no stack frame.

[[gnu::noinline]] int send_slowly(hdc_session *session, const void *data, size_t size,
                                  int64_t timeout_ns)
{
    return guarded([&] { return unwrap(session).sender.send(data, size, Deadline(timeout_ns)); },
                   session, unless_empty(data, size));
}

[[gnu::noinline]] int wake_peer(hdc_session *session)
{
    unwrap(session).sender.wake();
    return 0;
}

[[gnu::noinline]] ssize_t receive_slowly(hdc_session *session, void *buffer, size_t capacity,
                                         int64_t timeout_ns)
{
    return guarded<ssize_t>(
        [&] { return unwrap(session).receiver.receive(buffer, capacity, Deadline(timeout_ns)); },
        session, unless_empty(buffer, capacity));
}

} // namespace

int hdc_send(hdc_session *session, const void *data, size_t size, int64_t timeout_ns)
{
    if (session && data) [[likely]] {
        const Sender::Quick outcome = unwrap(session).sender.try_quickly(data, size);
        if (outcome == Sender::Quick::sent) [[likely]]
            return 0;
        if (outcome == Sender::Quick::sent_but_peer_waits)
            return wake_peer(session);
    }
    return send_slowly(session, data, size, timeout_ns);
}

ssize_t hdc_recv(hdc_session *session, void *buffer, size_t capacity, int64_t timeout_ns)
{
    if (session && buffer) [[likely]]
        if (const ssize_t size = unwrap(session).receiver.try_quickly(buffer, capacity); size >= 0)
            return size;
    return receive_slowly(session, buffer, capacity, timeout_ns);
}

int hdc_sendv(hdc_session *session, const iovec *pieces, size_t count, int64_t timeout_ns)
{
    return guarded(
        [&] { return unwrap(session).sender.send_gathered({pieces, count}, Deadline(timeout_ns)); },
        session, unless_empty(pieces, count));
}

ssize_t hdc_send_batch(hdc_session *session, const iovec *messages, size_t count,
                       int64_t timeout_ns)
{
    return guarded<ssize_t>(
        [&] { return unwrap(session).sender.send_batch({messages, count}, Deadline(timeout_ns)); },
        session, unless_empty(messages, count));
}

ssize_t hdc_recv_batch(hdc_session *session, hdc_recv_slot *slots, size_t count, int64_t timeout_ns)
{
    return guarded<ssize_t>(
        [&] {
            return unwrap(session).receiver.receive_batch({slots, count}, Deadline(timeout_ns));
        },
        session, unless_empty(slots, count));
}

ssize_t hdc_next_size(hdc_session *session, int64_t timeout_ns)
{
    return guarded<ssize_t>(
        [&] { return unwrap(session).receiver.next_size(Deadline(timeout_ns)); }, session);
}

int hdc_take_loan(hdc_session *session, size_t size, int64_t timeout_ns, hdc_loan *out)
{
    return guarded(
        [&] { return hand_out(unwrap(session).sender.take_loan(size, Deadline(timeout_ns)), out); },
        session, out);
}

int hdc_send_loan(hdc_session *session, const hdc_loan *loan, size_t size, int64_t timeout_ns)
{
    return guarded(
        [&] { return unwrap(session).sender.send_loan(*loan, size, Deadline(timeout_ns)); },
        session, loan);
}

int hdc_return_loan(hdc_session *session, const hdc_loan *loan)
{
    return guarded([&] { return unwrap(session).sender.return_loan(*loan); }, session, loan);
}

int hdc_recv_view(hdc_session *session, int64_t timeout_ns, hdc_view *out)
{
    return guarded(
        [&] { return hand_out(unwrap(session).receiver.receive_view(Deadline(timeout_ns)), out); },
        session, out);
}

int hdc_release_view(hdc_session *session, const hdc_view *view)
{
    return guarded([&] { return unwrap(session).receiver.release_view(*view); }, session, view);
}
