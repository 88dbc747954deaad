// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "api/handles.hpp"
#include "session/receiver_inline.hpp"
#include "session/sender_inline.hpp"

using namespace hdc;
using namespace hdc::api;

namespace {

// These stay out of line, so that the fast paths need no stack frame.

[[gnu::noinline]] int send_slow_path(hdc_session *session, const void *data, size_t size,
                                     int64_t timeout_ns)
{
    return guarded([&] { return unwrap(session).sender.send(data, size, Deadline(timeout_ns)); },
                   session, unless_empty(data, size));
}

[[gnu::noinline]] int wake_peer(hdc_session *session)
{
    return to_code(unwrap(session).sender.wake());
}

[[gnu::noinline]] ssize_t receive_slow_path(hdc_session *session, void *buffer, size_t capacity,
                                            int64_t timeout_ns)
{
    return guarded<ssize_t>(
        [&] { return unwrap(session).receiver.receive(buffer, capacity, Deadline(timeout_ns)); },
        session, unless_empty(buffer, capacity));
}

template <class SlowPath>
[[gnu::always_inline]] inline int finish_send(hdc_session *session, Sender::FastResult outcome,
                                              SlowPath slow_path)
{
    if (outcome == Sender::FastResult::sent) [[likely]]
        return 0;
    return outcome == Sender::FastResult::declined ? slow_path() : wake_peer(session);
}

[[gnu::noinline]] int send_lines(hdc_session *session, const void *data, size_t size,
                                 int64_t timeout_ns)
{
    const auto fill = [=](auto append) { append(data, size); };
    return finish_send(session, unwrap(session).sender.try_fill_fast(size, fill),
                       [=] { return send_slow_path(session, data, size, timeout_ns); });
}

[[gnu::noinline]] ssize_t receive_lines(hdc_session *session, void *buffer, size_t capacity,
                                        int64_t timeout_ns)
{
    const ssize_t size = unwrap(session).receiver.try_copy_fast(buffer, capacity);
    return size >= 0 ? size : receive_slow_path(session, buffer, capacity, timeout_ns);
}

} // namespace

int hdc_send(hdc_session *session, const void *data, size_t size, int64_t timeout_ns)
{
    if (!session || !data) [[unlikely]]
        return send_slow_path(session, data, size, timeout_ns);
    if (size > ring::kOneLinePayload) // which leaves try_small() little to do below
        return send_lines(session, data, size, timeout_ns);
    return finish_send(session, unwrap(session).sender.try_small(data, size),
                       [=] { return send_slow_path(session, data, size, timeout_ns); });
}

ssize_t hdc_recv(hdc_session *session, void *buffer, size_t capacity, int64_t timeout_ns)
{
    if (!session || !buffer) [[unlikely]]
        return receive_slow_path(session, buffer, capacity, timeout_ns);
    const ssize_t size = unwrap(session).receiver.try_small(buffer, capacity);
    return size >= 0 ? size : receive_lines(session, buffer, capacity, timeout_ns);
}

int hdc_sendv(hdc_session *session, const iovec *pieces, size_t count, int64_t timeout_ns)
{
    return guarded(
        [&] { return unwrap(session).sender.sendv({pieces, count}, Deadline(timeout_ns)); },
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
    if (session && out && unwrap(session).sender.try_take_loan_fast(size, *out)) [[likely]]
        return 0;
    return guarded(
        [&] { return unwrap(session).sender.take_loan(size, Deadline(timeout_ns), *out); }, session,
        out);
}

int hdc_send_loan(hdc_session *session, const hdc_loan *loan, size_t size, int64_t timeout_ns)
{
    if (session && loan) [[likely]] {
        Sender &sender = unwrap(session).sender;
        if (const auto outcome = sender.try_send_loan_fast(*loan, size);
            outcome != Sender::FastResult::declined) [[likely]] {
            std::ignore = sender.finish(outcome); // the loan has ended, so this cannot fail now
            return 0;
        }
    }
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
    if (session && out && unwrap(session).receiver.try_view_fast(*out))
        return 0;
    return guarded(
        [&] { return unwrap(session).receiver.receive_view(Deadline(timeout_ns), *out); }, session,
        out);
}

int hdc_release_view(hdc_session *session, const hdc_view *view)
{
    if (session && view && unwrap(session).receiver.try_release_fast(*view)) [[likely]]
        return 0;
    return guarded([&] { return unwrap(session).receiver.release_view(*view); }, session, view);
}
