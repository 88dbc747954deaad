// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "mailbox/mailer.hpp"

#include "session/connector.hpp"

namespace hdc::mailbox {
namespace {

Failure stale_slot()
{
    return fail_plainly(ESTALE, "the slot has been posted or cancelled, or is not this client's");
}

// The server has counted this client by now, so a signal is no reason to give up.
Result<> await_welcome(Session &session, Deadline &deadline)
{
    Result<size_t> size;
    deadline.monotonic_ns();
    do
        size = session.receiver.receive(nullptr, 0, deadline);
    while (failed_with(size, EINTR));
    if (failed_with(size, EPIPE) || failed_with(size, ECONNRESET))
        return fail_plainly(ECONNREFUSED, "the server went, or had no room for this client");
    HDC_TRY(size);
    return {};
}

} // namespace

Mailer::Mailer(OwnedSession session, size_t slot_size)
    : session_(std::move(session)), sender_(session_->sender), slot_size_(slot_size),
      next_token_(first_token(session_->info().id))
{
}

Result<std::unique_ptr<Mailer>> Mailer::connect(const char *name, const hdc_options *options,
                                                Deadline deadline)
{
    const hdc_options adapted = session_options(options);
    OwnedSession session(
        HDC_TRY(Connector::connect(name, &adapted, deadline, handshake::Kind::mailbox)).release());
    const size_t slot_size = session->slot_size;
    if (slot_size > HDC_MAILBOX_MAX_SLOT_SIZE)
        return fail(EPROTO, "the mailbox claims slots of %zu bytes", slot_size);
    const ScopeExit even_if_cancelled([&] { session.reset(); });
    HDC_TRY(await_welcome(*session, deadline));
    return std::unique_ptr<Mailer>(new Mailer(std::move(session), slot_size));
}

Result<hdc_slot> Mailer::alloc(Deadline deadline)
{
    HDC_TRY(origin.check());
    for (bool peer_checked = false;; peer_checked = true) {
        {
            const Guard guard(sender_.lock());
            if (quit_)
                return session_->failure(ESHUTDOWN);
            if (too_many_allocations())
                return fail(ENOBUFS, "the slot of %d allocations ago has not been posted",
                            HDC_MAILBOX_MAX_ALLOCS);
            if (sender_.fits(payload_) && (peer_checked || !sender_.needs_attention()))
                return take();
        }
        HDC_TRY(sender_.await_record(payload_, deadline));
    }
}

Result<> Mailer::post(const hdc_slot &slot, Head head)
{
    HDC_TRY(origin.check());
    return trace::with_stopwatch<HDC_OP_SEND>([&](auto &stopwatch) -> Result<> {
        {
            const Guard guard(sender_.lock());
            if (quit_)
                return session_->failure(ESHUTDOWN);
            if (!holds(slot.token))
                return stale_slot();
            if (const int state = session_->state()) {
                publish(allocation(slot.token), kCancelled);
                return session_->failure(state);
            }
            publish(allocation(slot.token), head, stopwatch.last_lap_ns());
            sender_.count_message(slot_size_);
            stopwatch.lap(stopwatch.post);
        }
        std::ignore = sender_.wake();
        stopwatch.lap(stopwatch.ring);
        sender_.report(stopwatch, slot_size_);
        return {};
    });
}

Result<> Mailer::cancel(const hdc_slot &slot)
{
    HDC_TRY(origin.check());
    {
        const Guard guard(sender_.lock());
        if (!holds(slot.token))
            return stale_slot();
        publish(allocation(slot.token), kCancelled);
    }
    std::ignore = sender_.wake();
    return {};
}

void Mailer::shut_down()
{
    cancel_all();
    session_->shut_down();
}

// Slots that were posted behind these have to get through.
void Mailer::cancel_all()
{
    const Guard guard(sender_.lock());
    quit_ = true;
    for (Allocation &held : allocations_)
        if (held.token)
            publish(held, kCancelled);
}

} // namespace hdc::mailbox
