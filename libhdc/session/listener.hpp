// SPDX-License-Identifier: GPL-2.0 OR MIT
#pragma once

#include "endpoint/lobby.hpp"
#include "session/session.hpp"

namespace hdc {

// The space of sessions' private names.
constexpr const char *kSessionNames = "hdc";

// The accepting side of the handshake. Any thread may call it, until one destroys it.
class Listener {
public:
    static Result<std::unique_ptr<Listener>> open(const char *name, const hdc_options *options);

    Result<std::unique_ptr<Session>> accept(Deadline deadline);

    Lobby lobby;
    const Origin origin;
    WatcherSlot watcher; // after the lobby, so that it goes first

private:
    using Watch = trace::Stopwatch<HDC_OP_ACCEPT>;

    Listener(Address address, Fd socket, SocketFile file, Epoll epoll, const Settings &settings);

    Result<std::unique_ptr<Session>> serve(Connection client, Watch &watch);
    Result<std::unique_ptr<Session>> admit(Connection &client, Watch &watch);

    const Settings settings_;
};

} // namespace hdc
