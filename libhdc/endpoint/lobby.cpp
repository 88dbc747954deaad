// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "endpoint/lobby.hpp"

namespace hdc {

Lobby::Lobby(Address address, Fd socket, SocketFile file, Epoll epoll)
    : address_(std::move(address)), socket_(std::move(socket)), file_(std::move(file)),
      epoll_(std::move(epoll))
{
}

Result<std::optional<Connection>> Lobby::next()
{
    const std::lock_guard lock(mutex_);
    HDC_TRY(check_open());
    refresh_events();
    const auto spoken = std::ranges::find_if(parked_, &Parked::events);
    if (spoken != parked_.end())
        return remove(spoken);
    return take_from_backlog();
}

Result<> Lobby::park(Connection client)
{
    const std::lock_guard lock(mutex_);
    HDC_TRY(check_open());
    if (parked_.size() >= kCapacity) {
        const auto silent = std::ranges::find(parked_, 0U, &Parked::events);
        if (silent != parked_.end())
            remove(silent);
    }
    return add(std::move(client));
}

Result<std::vector<ucred>> Lobby::waiting()
{
    const std::lock_guard lock(mutex_);
    HDC_TRY(check_open());
    while (parked_.size() < kCapacity) {
        auto client = HDC_TRY(take_from_backlog());
        if (!client)
            break;
        HDC_TRY(add(std::move(*client)));
    }
    refresh_events();
    std::vector<ucred> clients;
    for (auto i = std::ssize(parked_) - 1; i >= 0; i--)
        if (parked_[i].events & EPOLLHUP)
            remove(parked_.begin() + i);
    for (const Parked &parked : parked_)
        if (parked.events)
            clients.push_back(parked.client.peer());
    return clients;
}

void Lobby::shut_down()
{
    const std::lock_guard lock(mutex_);
    shut_down_ = true;
    shutdown(socket_.get(), SHUT_RDWR);
    while (!parked_.empty())
        remove(parked_.end() - 1);
    while (take_from_backlog().value_or(std::nullopt)) {
    }
}

bool Lobby::is_shut_down()
{
    const std::lock_guard lock(mutex_);
    return shut_down_;
}

Result<> Lobby::check_open() const
{
    if (shut_down_)
        return fail_plainly(ESHUTDOWN, "the listener has been shut down");
    return {};
}

Result<std::optional<Connection>> Lobby::take_from_backlog()
{
    Fd socket;
    {
        const ForkBarrier barrier;
        const int fd = accept4(socket_.get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK);
        if (fd < 0 && errno == EAGAIN)
            return std::nullopt;
        if (fd < 0)
            return fail_system("accept a client");
        socket = Fd(fd, barrier);
    }
    return HDC_TRY(Connection::adopt(std::move(socket)));
}

Result<> Lobby::add(Connection client)
{
    parked_.reserve(kCapacity);
    HDC_TRY(epoll_.add(client.fd(), client.fd()));
    parked_.push_back({std::move(client), 0});
    return {};
}

Connection Lobby::remove(std::vector<Parked>::iterator parked)
{
    Connection client = std::move(parked->client);
    epoll_.remove(client.fd());
    parked_.erase(parked);
    return client;
}

void Lobby::refresh_events()
{
    if (parked_.empty())
        return;
    epoll_event events[kCapacity + 1];
    for (const epoll_event &event : epoll_.ready(events))
        for (Parked &parked : parked_)
            if (event.data.u64 == static_cast<uint64_t>(parked.client.fd()))
                parked.events = event.events;
}

} // namespace hdc
