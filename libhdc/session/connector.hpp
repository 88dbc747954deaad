// SPDX-License-Identifier: GPL-2.0 OR MIT
#pragma once

#include "session/session.hpp"

namespace hdc {

// The connecting side of the handshake, for one thread at a time.
class Connector {
public:
    // Waits only while the listener's backlog is full.
    static Result<Connector> open(const char *name, const hdc_options *options, Deadline &deadline,
                                  handshake::Kind kind = handshake::Kind::session);

    // Both steps in one.
    static Result<std::unique_ptr<Session>>
    connect(const char *name, const hdc_options *options, Deadline &deadline,
            handshake::Kind kind = handshake::Kind::session);

    // May be repeated after EAGAIN, ETIMEDOUT and EINTR.
    Result<std::unique_ptr<Session>> finish(Deadline &deadline);

    Result<int> fd();

    Origin origin;

private:
    using Stopwatch = trace::Stopwatch<HDC_OP_CONNECT>;

    Connector(Address address, const Settings &settings, handshake::Kind kind, Connection listener,
              const Stopwatch &stopwatch);

    Result<> say_hello();
    Result<std::unique_ptr<Session>> conclude(handshake::Reply reply);

    Address address_;
    Settings settings_;
    handshake::Kind kind_;
    Connection listener_;
    std::optional<Epoll> descriptor_;
    Stopwatch stopwatch_;
    std::optional<Link::Proposal> proposal_; // none once the connect has ended
};

} // namespace hdc
