// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "endpoint/accept_queue.hpp"

namespace hdc {

AcceptQueue::AcceptQueue(Address address, Fd socket, SocketFile file, Epoll epoll)
    : address_(std::move(address)), socket_(std::move(socket)), file_(std::move(file)),
      epoll_(std::move(epoll))
{
}

Result<std::optional<Connection>> AcceptQueue::next()
{
    const std::lock_guard lock(mutex_);
    HDC_TRY(check_open());
    refresh_events();
    const auto spoken = std::ranges::find_if(pending_, &Pending::events);
    if (spoken != pending_.end())
        return remove(spoken);
    return take_from_backlog();
}

Result<> AcceptQueue::postpone(Connection client)
{
    const std::lock_guard lock(mutex_);
    HDC_TRY(check_open());
    if (pending_.size() >= kCapacity) {
        const auto silent = std::ranges::find(pending_, 0U, &Pending::events);
        if (silent != pending_.end())
            remove(silent);
    }
    return add(std::move(client));
}

Result<std::vector<ucred>> AcceptQueue::waiting()
{
    const std::lock_guard lock(mutex_);
    HDC_TRY(check_open());
    while (pending_.size() < kCapacity) {
        auto client = HDC_TRY(take_from_backlog());
        if (!client)
            break;
        HDC_TRY(add(std::move(*client)));
    }
    refresh_events();
    std::vector<ucred> clients;
    for (auto i = std::ssize(pending_) - 1; i >= 0; i--)
        if (pending_[i].events & EPOLLHUP)
            remove(pending_.begin() + i);
    for (const Pending &pending : pending_)
        if (pending.events)
            clients.push_back(pending.client.peer());
    return clients;
}

void AcceptQueue::shut_down()
{
    const std::lock_guard lock(mutex_);
    shut_down_ = true;
    shutdown(socket_.get(), SHUT_RDWR);
    while (!pending_.empty())
        remove(pending_.end() - 1);
    while (take_from_backlog().value_or(std::nullopt)) {
    }
}

bool AcceptQueue::is_shut_down()
{
    const std::lock_guard lock(mutex_);
    return shut_down_;
}

Result<> AcceptQueue::check_open() const
{
    if (shut_down_)
        return fail_plainly(ESHUTDOWN, "the listener has been shut down");
    return {};
}

Result<std::optional<Connection>> AcceptQueue::take_from_backlog()
{
    Fd socket;
    {
        const DescriptorCreation creation;
        const int fd = accept4(socket_.get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK);
        if (fd < 0 && errno == EAGAIN)
            return std::nullopt;
        if (fd < 0)
            return fail_system("accept a client");
        socket = Fd(fd, creation);
    }
    return HDC_TRY(Connection::adopt(std::move(socket)));
}

Result<> AcceptQueue::add(Connection client)
{
    pending_.reserve(kCapacity);
    HDC_TRY(epoll_.add(client.fd(), client.fd()));
    pending_.push_back({std::move(client), 0});
    return {};
}

Connection AcceptQueue::remove(std::vector<Pending>::iterator pending)
{
    Connection client = std::move(pending->client);
    epoll_.remove(client.fd());
    pending_.erase(pending);
    return client;
}

void AcceptQueue::refresh_events()
{
    if (pending_.empty())
        return;
    epoll_event events[kCapacity + 1];
    for (const epoll_event &event : epoll_.ready(events))
        for (Pending &pending : pending_)
            if (event.data.u64 == static_cast<uint64_t>(pending.client.fd()))
                pending.events = event.events;
}

} // namespace hdc
