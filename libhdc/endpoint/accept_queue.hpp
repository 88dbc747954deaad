// SPDX-License-Identifier: GPL-2.0 OR MIT
#pragma once

#include "base/epoll.hpp"
#include "base/mutex.hpp"
#include "endpoint/claim.hpp"
#include "endpoint/connection.hpp"

#include <optional>
#include <vector>

namespace hdc {

// A listening socket and the clients that have connected but not finished their handshake, so that
// a silent one holds up nobody. Any thread may call it, and no call waits.
class AcceptQueue {
public:
    static constexpr size_t kCapacity = 256;

    AcceptQueue(Address address, Fd socket, SocketFile file, Epoll epoll);

    // A child in the middle of a fork or a spawn may still hold the socket.
    ~AcceptQueue() { shutdown(socket_.get(), SHUT_RDWR); }

    // The oldest client that may have something to say; postpone it again if it has not.
    Result<std::optional<Connection>> next();
    Result<> postpone(Connection client);

    // The clients that have spoken and are still there, oldest first.
    Result<std::vector<ucred>> waiting();

    void shut_down();
    bool is_shut_down();

    const Address &address() const { return address_; }

    // Readable while next() has work.
    int fd() const { return epoll_.fd(); }

private:
    struct Pending {
        Connection client;
        uint32_t events;
    };

    Result<> check_open() const;
    Result<std::optional<Connection>> take_from_backlog();
    Result<> add(Connection client);
    Connection remove(std::vector<Pending>::iterator pending);
    void refresh_events();

    Address address_;
    Fd socket_;
    SocketFile file_;
    Epoll epoll_;

    Mutex mutex_;
    std::vector<Pending> pending_; // oldest first
    bool shut_down_ = false;
};

} // namespace hdc
