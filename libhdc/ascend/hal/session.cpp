// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "ascend/hal/session.hpp"

#include "ascend/environment.hpp"
#include "ascend/hal/callbacks.hpp"
#include "ascend/hal/handle_guard.hpp"
#include "ascend/resume.hpp"
#include "base/sleep.hpp"

#include <cstdio>
#include <unistd.h>

namespace hdc::ascend {
namespace {

// Guards cost the close a membarrier, which a session of a few requests would not earn back.
constexpr uint64_t kUsesBeforeGuards = 64;

hdc_session_info info_of(hdc_session *native)
{
    hdc_session_info info{};
    hdc_session_get_info(native, &info);
    return info;
}

void log_slow_operation(void *, const hdc_slow_report *report)
{
    std::fprintf(stderr, "libhdc: %s\n", report->text);
}

void apply_close_threshold()
{
    static std::atomic<pid_t> applied_in;
    if (const pid_t self = getpid(); applied_in.exchange(self) == self)
        return;
    if (const auto microseconds =
            number_setting("ASCEND_HDC_CLOSE_PERF_STANDER", 0, UINT64_MAX / kMicrosecond)) {
        hdc_set_threshold(HDC_OP_CLOSE, *microseconds * kMicrosecond);
        hdc_set_log_callback(log_slow_operation, nullptr);
    }
}

} // namespace

Session::Session(NativeSession native, Endpoint where, std::shared_ptr<SessionCount> count)
    : Target(where), info(info_of(native.get())),
      connected_by_root((info.accepted ? info.peer.uid : geteuid()) == 0),
      native_(std::move(native)), count_(std::move(count))
{
}

HDC_SESSION Session::open(NativeSession native, Endpoint where, std::shared_ptr<SessionCount> count)
try {
    apply_close_threshold();
    const auto session = std::make_shared<Session>(std::move(native), where, std::move(count));
    const Kind kind = session->info.accepted ? Kind::accepted : Kind::connected;
    if (!session->publish(TableLock(), kind, where.device))
        return nullptr;
    callbacks::watch(session);
    return session->handle();
} catch (const std::bad_alloc &) {
    return nullptr;
}

bool Session::close(drvHdcSessionCloseType type)
{
    bool guardable = false;
    {
        const TableLock lock;
        guardable = HandleGuard::allowed(*this, lock);
        if (!retire(lock))
            return false;
        count_->sessions--;
    }
    if (origin.inherited())
        return true;
    if (type == HDC_SESSION_CLOSE_FLAG_LOCAL)
        send_stop_message();
    stop_being_watched();
    hdc_session_shutdown(native());
    futex_wake_all(retired_);
    if (guardable)
        HandleGuard::await_release(*this);
    callbacks::announce_close(*this);
    return true;
}

void Session::send_stop_message() const
{
    hdc_loan loan;
    if (hdc_take_loan(native(), kStopMessageSize, 0, &loan) == 0)
        hdc_send_loan(native(), &loan, kStopMessageSize, 0);
}

Readiness Session::poll(unsigned mask, unsigned &events)
{
    if (hdc_session_poll(native(), HDC_READY_RECV) == 0)
        return Readiness::armed;
    const ssize_t size = hdc_next_size(native(), 0);
    if (size == -EAGAIN || size == kStopMessageSize || size == -ESHUTDOWN)
        return Readiness::armed;
    // A message that cannot be mapped is still there, and the receive will say why.
    if (size < 0 && size != -ENOMEM) {
        death_reported = true;
        events = HDC_EPOLL_SESSION_CLOSE;
        return Readiness::ready;
    }
    if (mask & HDC_EPOLL_DATA_IN) {
        events = HDC_EPOLL_DATA_IN;
        return Readiness::ready;
    }
    // The peer's end is an edge, but the receive that then empties the queue is none.
    return hdc_session_alive(native()) == 0 ? Readiness::armed : Readiness::unsettled;
}

bool Session::dead()
{
    const int state = hdc_session_alive(native());
    return state != 0 && hdc_next_size(native(), 0) == state;
}

ssize_t Session::next_size(Deadline &deadline)
{
    const ssize_t size =
        persist(deadline, [this](int64_t timeout) { return hdc_next_size(native(), timeout); });
    if (size != kStopMessageSize)
        return size;
    while (!retired() && !deadline.passed())
        std::ignore = futex_wait(retired_, 0, deadline);
    errno = 0;
    return retired() ? -ESHUTDOWN : -EAGAIN;
}

void Session::note_use()
{
    if (uses_.fetch_add(1) >= kUsesBeforeGuards)
        HandleGuard::allow(*this);
}

hdc_session_stats Session::stats() const
{
    hdc_session_stats both{};
    hdc_session_get_stats(native(), &both);
    return both;
}

} // namespace hdc::ascend

using namespace hdc::ascend;

drvError_t drvHdcSetSessionReference(HDC_SESSION session)
{
    if (const auto found = find<Session>(session))
        return found->origin.inherited() ? DRV_ERROR_NOT_SUPPORT : DRV_ERROR_NONE;
    return was_issued(session, Kind::connected) ? DRV_ERROR_PARA_ERROR : DRV_ERROR_INVALID_VALUE;
}

drvError_t drvHdcSessionClose(HDC_SESSION session)
{
    return halHdcSessionCloseEx(session, HDC_SESSION_CLOSE_FLAG_NORMAL);
}

drvError_t halHdcSessionCloseEx(HDC_SESSION session, int type)
{
    if (closing_in_signal_handler())
        return DRV_ERROR_NONE;
    const auto found = find<Session>(session);
    if (!found || type < 0 || type >= HDC_SESSION_CLOSE_FLAG_MAX)
        return DRV_ERROR_INVALID_VALUE;
    return found->close(static_cast<drvHdcSessionCloseType>(type)) ? DRV_ERROR_NONE
                                                                   : DRV_ERROR_INVALID_VALUE;
}
