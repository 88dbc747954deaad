// SPDX-License-Identifier: GPL-2.0 OR MIT
#pragma once

#include "base/fd.hpp"

#include <span>
#include <sys/epoll.h>

namespace hdc {

// A set of descriptors that is itself readable while any of them has an event.
class Epoll {
public:
    static Result<Epoll> create()
    {
        return Epoll(HDC_TRY(
            Fd::create("create an epoll set", [] { return epoll_create1(EPOLL_CLOEXEC); })));
    }

    Result<> add(int watched, uint64_t key, uint32_t events = EPOLLIN) const
    {
        epoll_event event{.events = events, .data = {.u64 = key}};
        if (epoll_ctl(fd(), EPOLL_CTL_ADD, watched, &event) < 0)
            return fail_system("watch a descriptor");
        return {};
    }

    void remove(int watched) const { epoll_ctl(fd(), EPOLL_CTL_DEL, watched, nullptr); }

    // Never waits.
    std::span<epoll_event> ready(std::span<epoll_event> room) const
    {
        const NoCancel no_cancel;
        const int count = epoll_wait(fd(), room.data(), static_cast<int>(room.size()), 0);
        return room.first(count > 0 ? count : 0);
    }

    int fd() const { return fd_.get(); }

private:
    explicit Epoll(Fd fd) : fd_(std::move(fd)) {}

    Fd fd_;
};

} // namespace hdc
