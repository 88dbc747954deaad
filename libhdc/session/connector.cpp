// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "session/connector.hpp"

#include "base/sleep.hpp"
#include "session/listener.hpp"

namespace hdc {

Connector::Connector(Address address, const Settings &settings, handshake::Kind kind,
                     Connection listener, const Stopwatch &stopwatch)
    : address_(std::move(address)), settings_(settings), kind_(kind),
      listener_(std::move(listener)), stopwatch_(stopwatch)
{
}

Result<Connector> Connector::open(const char *name, const hdc_options *options, Deadline &deadline,
                                  handshake::Kind kind)
{
    Stopwatch stopwatch;
    const Settings settings = HDC_TRY(Settings::from(options));
    Address address = HDC_TRY(Address::parse(name, kSessionNames));
    Connection listener = HDC_TRY(Connection::dial(address, deadline));
    stopwatch.lap(stopwatch.reach);

    Connector connector(std::move(address), settings, kind, std::move(listener), stopwatch);
    HDC_TRY(connector.say_hello());
    return connector;
}

Result<std::unique_ptr<Session>> Connector::connect(const char *name, const hdc_options *options,
                                                    Deadline &deadline, handshake::Kind kind)
{
    Connector connector = HDC_TRY(open(name, options, deadline, kind));
    const ScopeExit even_if_cancelled([&] {
        connector.proposal_.reset();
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
        if (proposal_)
            HDC_TRY(epoll.add(listener_.fd(), 0));
        descriptor_ = std::move(epoll);
    }
    return descriptor_->fd();
}

Result<> Connector::say_hello()
{
    Link::Proposal proposal =
        HDC_TRY(Link::propose(settings_.backend, bulk_size_for(settings_.max_message_size)));
    stopwatch_.lap(stopwatch_.allocate);
    const Result<> sent =
        handshake::send(listener_, {.kind = kind_,
                                    .features = handshake::kFeatures,
                                    .max_message_size = settings_.max_message_size,
                                    .offer = proposal.offer});
    // A listener that has hung up may have left its reason behind.
    if (!failed_with(sent, EPIPE) && !failed_with(sent, ECONNRESET))
        HDC_TRY(sent);
    stopwatch_.lap(stopwatch_.handshake);
    if (proposal.link)
        HDC_TRY(Session::prepare(*proposal.link));
    stopwatch_.lap(stopwatch_.map);
    proposal_ = std::move(proposal);
    return {};
}

Result<std::unique_ptr<Session>> Connector::finish(Deadline &deadline)
{
    HDC_TRY(origin.check());
    if (!proposal_)
        return fail_plainly(EINVAL, "the connect has ended already");
    const bool answered = HDC_TRY(await_readable(listener_.fd(), deadline));
    stopwatch_.lap(stopwatch_.wait);
    if (!answered)
        return deadline.expired("the listener has not accepted");
    // The listener may have a session by now, and has to hear of a failure here.
    const ScopeExit ended([&] {
        proposal_.reset();
        if (listener_.fd() >= 0)
            shutdown(listener_.fd(), SHUT_RDWR);
    });
    return conclude(HDC_TRY(handshake::receive_reply(listener_, kind_)));
}

Result<std::unique_ptr<Session>> Connector::conclude(handshake::Reply reply)
{
    Session::Parameters parameters{settings_, address_.name(), listener_.peer(), false,
                                   reply.message.slot_size};
    size_t &limit = parameters.settings.max_message_size;
    limit = std::min(limit, reply.message.max_message_size);
    std::unique_ptr<Link> link =
        HDC_TRY(Link::conclude(std::move(*proposal_), std::move(reply), bulk_size_for(limit)));
    stopwatch_.lap(stopwatch_.handshake);
    HDC_TRY(Session::prepare(*link));
    stopwatch_.lap(stopwatch_.map);
    auto session = std::make_unique<Session>(std::move(link), parameters);
    session->establish(listener_, stopwatch_);
    return session;
}

} // namespace hdc
