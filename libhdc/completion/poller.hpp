// SPDX-License-Identifier: GPL-2.0 OR MIT
#pragma once

#include "base/epoll.hpp"
#include "link/link.hpp"

#include <optional>

namespace hdc {

// The kernel's side of a completion queue: an edge-triggered epoll set of sockets and one eventfd.
// The module signals that eventfd, and a second set then says which of its sessions it meant. One
// thread at a time may call it, but any may call raise() and fd().
class Poller {
public:
    static Result<Poller> create();

    // `link` is null for a descriptor that is no session's. Says whether the module signals for it.
    Result<bool> add(int descriptor, Link *link, void *owner);
    void remove(int descriptor, Link *signalling);

    // Makes fd() readable until the next take().
    void raise() const;

    int fd() const { return all_.fd(); }

    // Calls `handle(owner, hung_up)` for each edge since the last call.
    template <class Handle>
    void take(Handle handle) const
    {
        if (drain(all_, handle) && module_sessions_)
            drain(*module_sessions_, handle);
    }

private:
    Poller(Epoll all, Fd eventfd) : all_(std::move(all)), eventfd_(std::move(eventfd)) {}

    // Says whether the eventfd had an edge.
    template <class Handle>
    static bool drain(const Epoll &set, Handle handle)
    {
        constexpr size_t kBatch = 256;

        // Peers that ring without end must not keep the caller here.
        constexpr int kMostBatches = 1024;

        epoll_event room[kBatch];
        bool signalled = false;
        for (int batches = 0; batches < kMostBatches; batches++) {
            const std::span<epoll_event> events = set.ready(room);
            for (const epoll_event &event : events) {
                if (event.data.u64 == 0)
                    signalled = true;
                else
                    handle(reinterpret_cast<void *>(event.data.u64), event.events != EPOLLIN);
            }
            if (events.size() < kBatch)
                break;
        }
        return signalled;
    }

    Epoll all_;
    Fd eventfd_;
    std::optional<Epoll> module_sessions_;
};

} // namespace hdc
