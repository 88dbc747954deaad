// SPDX-License-Identifier: GPL-2.0 OR MIT
#pragma once

#include "endpoint/accept_queue.hpp"
#include "session/session.hpp"

namespace hdc {

// The space of sessions' private names.
constexpr const char *kSessionNames = "hdc";

// The accepting side of the handshake. Any thread may call it, until one destroys it.
class Listener {
public:
    // The last two are for the handshake.
    static Result<std::unique_ptr<Listener>> open(const char *name, const hdc_options *options,
                                                  handshake::Kind kind = handshake::Kind::session,
                                                  uint64_t slot_size = 0);

    Result<std::unique_ptr<Session>> accept(Deadline deadline);

    AcceptQueue clients;
    const Origin origin;
    ObserverSlot observer; // after the clients, so that it goes first

private:
    using Stopwatch = trace::Stopwatch<HDC_OP_ACCEPT>;

    Listener(Address address, Fd socket, SocketFile file, Epoll epoll, const Settings &settings,
             handshake::Kind kind, uint64_t slot_size);

    Result<std::unique_ptr<Session>> serve(Connection client, Stopwatch &stopwatch);
    Result<std::unique_ptr<Session>> admit(Connection &client, Stopwatch &stopwatch);

    const Settings settings_;
    const handshake::Kind kind_;
    const uint64_t slot_size_;
};

} // namespace hdc
