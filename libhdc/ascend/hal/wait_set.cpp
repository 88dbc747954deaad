// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "ascend/hal/wait_set.hpp"

#include "ascend/hal/callbacks.hpp"

#include <climits>
#include <sys/eventfd.h>

namespace hdc::ascend {
namespace {

constexpr int64_t kUnsettledInterval = 5 * kMillisecond;
constexpr int kEdgesAtOnce = 1024;

} // namespace

void Target::stop_being_watched()
{
    std::shared_ptr<WaitSet> set;
    {
        const TableLock lock;
        set = epoll.lock();
    }
    if (set)
        set->remove(*this);
    callbacks::forget(*this);
}

Result<std::shared_ptr<WaitSet>> WaitSet::create()
{
    Epoll epoll = HDC_TRY(Epoll::create());
    Fd bell = HDC_TRY(Fd::create("create an eventfd", [] { return eventfd(0, EFD_CLOEXEC); }));
    std::shared_ptr<WaitSet> list(new WaitSet(std::move(epoll), std::move(bell)));
    HDC_TRY(list->watch(list->bell_.get(), nullptr));
    return list;
}

Result<> WaitSet::add(std::shared_ptr<Target> target, drvHdcEvent wanted)
{
    const std::lock_guard lock(mutex_);
    if (closed_ || target->retired())
        return fail_plainly(ESHUTDOWN, "the target or the set has been closed");
    const void *handle = target->handle();
    const int fd = target->fd();
    if (!watched_.try_emplace(handle, Entry{std::move(target), wanted}, fd).second)
        return fail_plainly(EEXIST, "the target is in the set already");
    const Result<> added = watch(fd, handle);
    if (!added)
        watched_.erase(handle);
    return added;
}

void WaitSet::remove(const Target &target)
{
    const std::lock_guard lock(mutex_);
    if (const auto gone = watched_.extract(target.handle())) {
        epoll_.remove(gone.mapped().fd);
        std::erase(suspects_, target.handle());
    }
}

void WaitSet::notify(const Target &target)
{
    const std::lock_guard lock(mutex_);
    suspect(target.handle());
    wake_a_waiter();
}

Result<size_t> WaitSet::wait(size_t most, Deadline deadline, const Look &look)
{
    std::unique_lock lock(mutex_);
    Round round;
    for (int64_t timeout = suspects_.empty() ? deadline.remaining_ns() : 0; !closed_;) {
        HDC_TRY(gather(lock, timeout));
        round = look_at_suspects(most, look);
        if (round.ready || deadline.passed())
            break;
        timeout =
            std::min(deadline.remaining_ns(), round.unsettled ? kUnsettledInterval : INT64_MAX);
    }
    // An edge wakes only one waiter, which passes it on.
    if (closed_ || !suspects_.empty())
        wake_a_waiter();
    if (closed_)
        return fail_plainly(ESHUTDOWN, "the set has been closed");
    return round.ready;
}

void WaitSet::close()
{
    const std::lock_guard lock(mutex_);
    closed_ = true;
    for (const auto &[handle, watched] : watched_) {
        const TableLock table_lock;
        if (watched.entry.target->epoll.lock().get() == this)
            watched.entry.target->epoll.reset();
    }
    watched_.clear();
    suspects_.clear();
    wake_a_waiter();
}

Result<> WaitSet::watch(int fd, const void *handle) const
{
    return epoll_.add(fd, reinterpret_cast<uintptr_t>(handle), EPOLLIN | EPOLLET);
}

void WaitSet::suspect(const void *handle)
{
    const auto found = watched_.find(handle);
    if (found != watched_.end() && !std::exchange(found->second.entry.suspect, true))
        suspects_.push_back(handle);
}

// Each write is a new edge, so the bell is never read.
void WaitSet::wake_a_waiter() const
{
    if (waiters_ > 0)
        eventfd_write(bell_.get(), 1);
}

Result<> WaitSet::gather(std::unique_lock<std::mutex> &lock, int64_t timeout_ns)
{
    const int64_t timeout_ms = timeout_ns / kMillisecond + (timeout_ns % kMillisecond != 0);
    epoll_event edges[kEdgesAtOnce];
    waiters_++;
    lock.unlock();
    const int count = epoll_wait(epoll_.fd(), edges, kEdgesAtOnce,
                                 static_cast<int>(std::min<int64_t>(timeout_ms, INT_MAX)));
    lock.lock();
    waiters_--;
    if (count < 0 && errno != EINTR)
        return fail_system("wait for descriptors");
    errno = 0;
    for (int i = 0; i < count; i++)
        suspect(reinterpret_cast<const void *>(edges[i].data.u64));
    return {};
}

// Those that stay go to the back, so that each gets its turn.
WaitSet::Round WaitSet::look_at_suspects(size_t most, const Look &look)
{
    Round round;
    for (size_t left = suspects_.size(); left > 0 && round.ready < most; left--) {
        const void *handle = suspects_.front();
        Entry &entry = watched_.at(handle).entry;
        const Readiness readiness = entry.target->retired() ? Readiness::armed : look(entry);
        entry.suspect = readiness != Readiness::armed;
        if (entry.suspect)
            suspects_.push_back(handle);
        suspects_.pop_front();
        round.ready += readiness == Readiness::ready;
        round.unsettled |= readiness == Readiness::unsettled;
    }
    return round;
}

} // namespace hdc::ascend
