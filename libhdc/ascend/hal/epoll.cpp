// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "ascend/hal/server.hpp"

using namespace hdc;
using namespace hdc::ascend;

namespace {

constexpr int kLargestSet = 1024;
constexpr unsigned kSessionEvents =
    HDC_EPOLL_DATA_IN | HDC_EPOLL_FAST_DATA_IN | HDC_EPOLL_SESSION_CLOSE;

struct EpollSet final : Object {
    std::shared_ptr<WaitSet> wait_set;
    int size = 0;
};

std::shared_ptr<EpollSet> find_own_set(HDC_EPOLL epoll)
{
    auto set = find<EpollSet>(epoll);
    return set && !set->origin.inherited() ? set : nullptr;
}

// `needless` is the answer if the target is in a set already.
drvError_t add(const EpollSet &set, const std::shared_ptr<Target> &target, drvHdcEvent wanted,
               drvError_t needless)
{
    {
        const TableLock lock;
        if (!target->epoll.expired())
            return needless;
        target->epoll = set.wait_set;
    }
    const drvError_t outcome = guarded(DRV_ERROR_MALLOC_FAIL, [&] {
        const Result<> added = set.wait_set->add(target, wanted);
        if (failed_with(added, ESHUTDOWN))
            return DRV_ERROR_SOCKET_CLOSE;
        return added ? DRV_ERROR_NONE : DRV_ERROR_INNER_ERR;
    });
    if (outcome != DRV_ERROR_NONE) {
        const TableLock lock;
        target->epoll.reset();
    }
    return outcome;
}

drvError_t remove(const EpollSet &set, Target &target, drvError_t needless)
{
    set.wait_set->remove(target);
    const TableLock lock;
    if (target.epoll.owner_before(set.wait_set) || set.wait_set.owner_before(target.epoll))
        return needless;
    target.epoll.reset();
    return DRV_ERROR_NONE;
}

} // namespace

drvError_t drvHdcEpollCreate(int size, HDC_EPOLL *epoll)
{
    if (size < 1 || size > kLargestSet || !epoll)
        return DRV_ERROR_INVALID_VALUE;
    return guarded(DRV_ERROR_MALLOC_FAIL, [&] {
        const auto set = std::make_shared<EpollSet>();
        set->wait_set = WaitSet::create(&Target::poll).value_or(nullptr);
        set->size = size;
        if (!set->wait_set || !set->publish(TableLock(), Kind::epoll))
            return DRV_ERROR_SOCKET_CREATE;
        *epoll = set->handle();
        return DRV_ERROR_NONE;
    });
}

drvError_t drvHdcEpollCtl(HDC_EPOLL epoll, int op, void *target, drvHdcEvent *event)
{
    const auto set = find_own_set(epoll);
    if (!set || !event || (op != HDC_EPOLL_CTL_ADD && op != HDC_EPOLL_CTL_DEL))
        return DRV_ERROR_INVALID_VALUE;
    const bool server = event->events == HDC_EPOLL_CONN_IN;
    if (!server && (event->events == 0 || (event->events & ~kSessionEvents)))
        return DRV_ERROR_INVALID_VALUE;
    std::shared_ptr<Target> found = find<Target>(target);
    if (server ? !found || !was_issued(target, Kind::server) : !was_session(target))
        return DRV_ERROR_INVALID_VALUE;
    if (!found)
        return op == HDC_EPOLL_CTL_ADD ? DRV_ERROR_SOCKET_CLOSE : DRV_ERROR_NONE;
    if (found->origin.inherited())
        return DRV_ERROR_OPER_NOT_PERMITTED;
    const drvError_t needless = server ? DRV_ERROR_FILE_OPS : DRV_ERROR_NONE;
    return op == HDC_EPOLL_CTL_ADD ? add(*set, found, *event, needless)
                                   : remove(*set, *found, needless);
}

drvError_t drvHdcEpollWait(HDC_EPOLL epoll, drvHdcEvent *events, int max_events, int timeout,
                           int *count)
{
    const auto set = find_own_set(epoll);
    if (!set || !events || !count || max_events < 1 || max_events > set->size || timeout <= 0)
        return DRV_ERROR_INVALID_VALUE;
    *count = 0;
    return guarded(DRV_ERROR_IOCRL_FAIL, [&] {
        hdc_completion ready[kLargestSet];
        const auto waited = set->wait_set->wait({ready, static_cast<size_t>(max_events)},
                                                Deadline(timeout * kMillisecond));
        for (const hdc_completion &one : std::span(ready, waited.value_or(0)))
            events[(*count)++] = {one.events, one.cookie};
        if (failed_with(waited, ESHUTDOWN))
            return DRV_ERROR_EPOLL_CLOSE;
        return waited ? DRV_ERROR_NONE : DRV_ERROR_IOCRL_FAIL;
    });
}

drvError_t drvHdcEpollClose(HDC_EPOLL epoll)
{
    if (closing_in_signal_handler())
        return DRV_ERROR_NONE;
    const auto set = find<EpollSet>(epoll);
    if (!set || !set->retire(TableLock()))
        return DRV_ERROR_INVALID_VALUE;
    if (!set->origin.inherited())
        set->wait_set->close();
    return DRV_ERROR_NONE;
}
