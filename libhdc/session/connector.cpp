// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "session/connector.hpp"

#include "base/sleep.hpp"
#include "endpoint/handshake.hpp"
#include "session/listener.hpp"

namespace hdc {

Connector::Connector(Address address, const Settings &settings, Connection listener,
                     const Stopwatch &stopwatch)
    : address_(std::move(address)), settings_(settings), listener_(std::move(listener)),
      stopwatch_(stopwatch)
{
}

Result<Connector> Connector::open(const char *name, const hdc_options *options, Deadline &deadline)
{
    Stopwatch stopwatch;
    const Settings settings = HDC_TRY(Settings::from(options));
    Address address = HDC_TRY(Address::parse(name, kSessionNames));
    Connection listener = HDC_TRY(Connection::dial(address, deadline));
    stopwatch.lap(stopwatch.reach);

    Connector connector(std::move(address), settings, std::move(listener), stopwatch);
    HDC_TRY(connector.offer(settings.backend));
    return connector;
}

Result<std::unique_ptr<Session>> Connector::connect(const char *name, const hdc_options *options,
                                                    Deadline &deadline)
{
    Connector connector = HDC_TRY(open(name, options, deadline));
    const ScopeExit even_if_cancelled([&] {
        connector.link_.reset();
        connector.listener_.release();
    });
    return connector.finish(deadline);
}

// An epoll set hides the error that the socket shows when the listener goes without answering.
Result<int> Connector::fd()
{
    HDC_TRY(origin.check());
    if (!descriptor_) {
        Epoll epoll = HDC_TRY(Epoll::create());
        if (link_)
            HDC_TRY(epoll.add(listener_.fd(), 0));
        descriptor_ = std::move(epoll);
    }
    return descriptor_->fd();
}

Result<> Connector::offer(hdc_backend backend)
{
    link_.reset();
    auto link = HDC_TRY(Link::create(backend, bulk_size_for(settings_.max_message_size)));
    stopwatch_.lap(stopwatch_.allocate);
    const int descriptor = link->offer();
    const Result<> sent = handshake::send(
        listener_, {.backend = link->backend(), .max_message_size = settings_.max_message_size},
        {&descriptor, 1});
    // A listener that has hung up may have left its reason behind.
    if (!failed_with(sent, EPIPE) && !failed_with(sent, ECONNRESET))
        HDC_TRY(sent);
    stopwatch_.lap(stopwatch_.handshake);
    HDC_TRY(Session::prepare(*link));
    stopwatch_.lap(stopwatch_.map);
    link_ = std::move(link);
    return {};
}

Result<std::unique_ptr<Session>> Connector::finish(Deadline &deadline)
{
    HDC_TRY(origin.check());
    if (!link_)
        return fail_plainly(EINVAL, "the connect has ended already");
    auto session = await_reply(deadline);
    if (!failed_with(session, EAGAIN) && !failed_with(session, ETIMEDOUT) &&
        !failed_with(session, EINTR))
        link_.reset();
    return session;
}

Result<std::unique_ptr<Session>> Connector::await_reply(Deadline &deadline)
{
    for (;;) {
        const bool answered = HDC_TRY(await_readable(listener_.fd(), deadline));
        stopwatch_.lap(stopwatch_.wait);
        if (!answered)
            return deadline.expired("the listener has not accepted");
        const handshake::Message reply = HDC_TRY(handshake::receive_reply(listener_));
        if (reply.refusal == 0)
            return conclude(reply.max_message_size);
        const auto asked_for = static_cast<hdc_backend>(reply.backend);
        if (!link_->can_switch_to(asked_for, settings_.backend))
            return handshake::explain(reply);
        HDC_TRY(offer(asked_for));
    }
}

Result<std::unique_ptr<Session>> Connector::conclude(size_t max_message_size)
{
    Session::Parameters parameters{settings_, address_.name(), listener_.peer(), false};
    parameters.settings.max_message_size = std::min(settings_.max_message_size, max_message_size);
    auto session = std::make_unique<Session>(std::move(link_), parameters);
    session->establish(listener_, stopwatch_);
    return session;
}

} // namespace hdc
