// SPDX-License-Identifier: GPL-2.0 OR MIT
#pragma once

#include "session/session.hpp"

namespace hdc {

// The connecting side of the handshake, for one thread at a time.
class Connector {
public:
    // Waits only while the listener's backlog is full.
    static Result<Connector> open(const char *name, const hdc_options *options, Deadline &deadline);

    // Both steps in one.
    static Result<std::unique_ptr<Session>> connect(const char *name, const hdc_options *options,
                                                    Deadline &deadline);

    // May be repeated after EAGAIN, ETIMEDOUT and EINTR.
    Result<std::unique_ptr<Session>> finish(Deadline &deadline);

    Result<int> fd();

    Origin origin;

private:
    using Stopwatch = trace::Stopwatch<HDC_OP_CONNECT>;

    Connector(Address address, const Settings &settings, Connection listener,
              const Stopwatch &stopwatch);

    Result<> offer(hdc_backend backend);
    Result<std::unique_ptr<Session>> await_reply(Deadline &deadline);
    Result<std::unique_ptr<Session>> conclude(size_t max_message_size);

    Address address_;
    Settings settings_;
    Connection listener_;
    std::optional<Epoll> descriptor_;
    Stopwatch stopwatch_;
    std::unique_ptr<Link> link_; // null once the connect has ended
};

} // namespace hdc
