// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "completion/poller.hpp"

#include "base/eventfd.hpp"

namespace hdc {
namespace {

constexpr uint32_t kEdge = EPOLLIN | EPOLLRDHUP | EPOLLET;

} // namespace

// Every signal is an edge whatever the count, so the eventfd is never read.
Result<Poller> Poller::create()
{
    Epoll all = HDC_TRY(Epoll::create());
    Fd event = HDC_TRY(create_eventfd());
    HDC_TRY(all.add(event.get(), 0, kEdge));
    return Poller(std::move(all), std::move(event));
}

Result<bool> Poller::add(int descriptor, Link *link, void *owner)
{
    const auto key = reinterpret_cast<uintptr_t>(owner);
    if (!link || link->backend() != HDC_BACKEND_KMOD) {
        HDC_TRY(all_.add(descriptor, key, kEdge));
        return false;
    }
    if (!module_sessions_)
        module_sessions_ = HDC_TRY(Epoll::create());
    HDC_TRY(module_sessions_->add(descriptor, key, kEdge));
    const Result<bool> signalling = link->signal_eventfd(eventfd_.get());
    if (!signalling)
        module_sessions_->remove(descriptor);
    return signalling;
}

void Poller::remove(int descriptor, Link *signalling)
{
    (signalling ? *module_sessions_ : all_).remove(descriptor);
    if (signalling)
        std::ignore = signalling->signal_eventfd(-1);
}

void Poller::raise() const
{
    eventfd_write(eventfd_.get(), 1);
}

} // namespace hdc
