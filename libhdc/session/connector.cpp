// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "session/connector.hpp"

#include "endpoint/handshake.hpp"
#include "session/listener.hpp"

namespace hdc {

Connector::Connector(Address address, const Settings &settings, Connection listener,
                     const Watch &watch)
    : address_(std::move(address)), settings_(settings), listener_(std::move(listener)),
      fd_(listener_.fd()), watch_(watch)
{
}

Result<Connector> Connector::open(const char *name, const hdc_options *options, Deadline &deadline)
{
    Watch watch;
    const Settings settings = HDC_TRY(Settings::from(options));
    Address address = HDC_TRY(Address::parse(name, kSessionNames));
    Connection listener = HDC_TRY(Connection::dial(address, deadline));
    watch.lap(watch.reach);

    Connector connector(std::move(address), settings, std::move(listener), watch);
    const bool automatic = settings.backend == HDC_BACKEND_AUTO;
    Result<> offered = connector.offer(automatic ? HDC_BACKEND_KMOD : settings.backend);
    if (automatic && failed_with(offered, ENODEV))
        offered = connector.offer(HDC_BACKEND_MEMFD);
    HDC_TRY(offered);
    return connector;
}

Result<> Connector::offer(hdc_backend backend)
{
    link_.reset();
    auto link = HDC_TRY(Link::create(backend, bulk_size_for(settings_.max_message_size)));
    watch_.lap(watch_.allocate);
    const int descriptor = link->offer();
    const Result<> sent = handshake::send(
        listener_, {.backend = backend, .max_message_size = settings_.max_message_size},
        {&descriptor, 1});
    // A listener that has hung up may have left its reason behind.
    if (!failed_with(sent, EPIPE) && !failed_with(sent, ECONNRESET))
        HDC_TRY(sent);
    watch_.lap(watch_.handshake);
    HDC_TRY(Session::prepare(*link));
    watch_.lap(watch_.map);
    link_ = std::move(link);
    return {};
}

Result<std::unique_ptr<Session>> Connector::finish(Deadline &deadline)
{
    HDC_TRY(origin.check());
    if (!link_)
        return fail_plainly(EINVAL, "the connect has ended already");
    auto session = await_verdict(deadline);
    if (!failed_with(session, EAGAIN) && !failed_with(session, ETIMEDOUT) &&
        !failed_with(session, EINTR))
        link_.reset();
    return session;
}

Result<std::unique_ptr<Session>> Connector::await_verdict(Deadline &deadline)
{
    for (;;) {
        const bool answered = HDC_TRY(await_readable(listener_.fd(), deadline));
        watch_.lap(watch_.wait);
        if (!answered)
            return deadline.expired("the listener has not accepted");
        const handshake::Message verdict = HDC_TRY(handshake::receive_verdict(listener_));
        if (verdict.refusal == 0)
            return conclude(verdict.max_message_size);
        if (verdict.backend != HDC_BACKEND_MEMFD || settings_.backend != HDC_BACKEND_AUTO ||
            link_->backend() == HDC_BACKEND_MEMFD)
            return handshake::explain(verdict);
        HDC_TRY(offer(HDC_BACKEND_MEMFD));
    }
}

Result<std::unique_ptr<Session>> Connector::conclude(size_t max_message_size)
{
    Session::Terms terms{settings_, address_.name(), listener_.peer(), false};
    terms.settings.max_message_size = std::min(settings_.max_message_size, max_message_size);
    auto session = std::make_unique<Session>(std::move(link_), terms);
    session->channel.link->establish(listener_);
    watch_.lap(watch_.handshake);
    session->opened(watch_);
    return session;
}

} // namespace hdc
