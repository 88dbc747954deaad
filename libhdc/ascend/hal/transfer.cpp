// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "ascend/hal/callbacks.hpp"
#include "ascend/hal/handle_guard.hpp"
#include "ascend/hal/message.hpp"
#include "ascend/resume.hpp"

using namespace hdc;
using namespace hdc::ascend;

namespace {

constexpr int kMostJoined = 7;

Deadline deadline_for(UINT64 flag, UINT32 timeout_ms)
{
    if (flag & HDC_FLAG_WAIT_TIMEOUT)
        return Deadline(timeout_ms * kMillisecond);
    return Deadline(flag & HDC_FLAG_NOWAIT ? 0 : HDC_FOREVER);
}

drvError_t transfer_error(ssize_t code, UINT64 flag, drvError_t otherwise)
{
    switch (-code) {
    case EAGAIN:
    case ETIMEDOUT:
        return flag & HDC_FLAG_WAIT_TIMEOUT ? DRV_ERROR_WAIT_TIMEOUT : DRV_ERROR_NON_BLOCK;
    case EPIPE:
    case ECONNRESET:
    case ESHUTDOWN:
    case EPROTO:
        return DRV_ERROR_SOCKET_CLOSE;
    case EINVAL:
        return DRV_ERROR_INVALID_VALUE;
    case EBADF:
        return DRV_ERROR_OPER_NOT_PERMITTED;
    default:
        return otherwise;
    }
}

drvError_t send_error(ssize_t code, UINT64 flag)
{
    const bool no_memory = code == -ENOMEM || code == -EDQUOT;
    return transfer_error(code, flag, no_memory ? DRV_ERROR_MALLOC_FAIL : DRV_ERROR_SEND_MESG);
}

drvError_t receive_error(ssize_t code, UINT64 flag)
{
    return transfer_error(code, flag,
                          code == -ENOMEM ? DRV_ERROR_OUT_OF_MEMORY : DRV_ERROR_RECV_MESG);
}

Session &session_of(const HandleGuard &guard)
{
    return static_cast<Session &>(guard.object());
}

// Runs `call`, which returns a size or a negative errno value, while the session cannot be freed.
template <class Call>
[[gnu::always_inline]] inline ssize_t with_session(HDC_SESSION handle, Call call)
{
    if (const HandleGuard guard(handle); guard) [[likely]]
        return call(session_of(guard));
    const auto session = find<Session>(handle);
    if (!session)
        return was_session(handle) ? -ESHUTDOWN : -EINVAL;
    session->note_use();
    return call(*session);
}

// Passes on the outcome of a receive.
[[gnu::always_inline]] inline ssize_t noted(Session &session, ssize_t outcome)
{
    if (outcome == -EPIPE)
        session.death_reported = true;
    else if (outcome >= 0 && session.announces_messages)
        callbacks::note_receive(session);
    return outcome;
}

// Another thread may take the message that was measured, so the taking checks the size again.
ssize_t take(Session &session, Message &into, size_t offset, Deadline deadline)
{
    for (bool measure = into.capacity == offset;; measure = true) {
        if (measure) {
            const ssize_t size = session.next_size(deadline);
            if (size < 0)
                return noted(session, size);
            if (!into.reserve(offset + size))
                return -ENOMEM;
        }
        const ssize_t size = persist(deadline, [&](int64_t timeout) {
            return hdc_recv(session.native(), into.room + offset,
                            std::min<size_t>(into.capacity - offset, kMaxSegment), timeout);
        });
        if (size != -EMSGSIZE)
            return noted(session, size);
    }
}

drvError_t deliver(Message &into, ssize_t size, int taken, int *count)
{
    into.slot = {into.room, static_cast<int>(size)};
    *count = taken;
    return DRV_ERROR_NONE;
}

[[gnu::noinline]] drvError_t receive(HDC_SESSION handle, drvHdcMsg *msg, int most, UINT64 flag,
                                     int *count, UINT32 timeout)
{
    Message *into = Message::from(msg);
    if (!into || into->slot.pBuf || !count)
        return DRV_ERROR_INVALID_VALUE;
    int taken = 1;
    const ssize_t size = with_session(handle, [&](Session &session) {
        ssize_t total = take(session, *into, 0, deadline_for(flag, timeout));
        for (; total >= 0 && taken < most; taken++) {
            const ssize_t more = take(session, *into, total, Deadline(0));
            if (more < 0)
                break;
            total += more;
        }
        return total;
    });
    return size < 0 ? receive_error(size, flag) : deliver(*into, size, taken, count);
}

[[gnu::noinline]] drvError_t send(HDC_SESSION handle, drvHdcMsg *msg, UINT64 flag, UINT32 timeout)
{
    const Message *from = Message::from(msg);
    if (!from || !from->slot.pBuf || from->slot.len < 1)
        return DRV_ERROR_INVALID_VALUE;
    const ssize_t code = with_session(handle, [&](Session &session) -> ssize_t {
        if (static_cast<unsigned>(from->slot.len) > kMaxSegment)
            return -EMSGSIZE;
        Deadline deadline = deadline_for(flag, timeout);
        return persist(deadline, [&](int64_t limit) {
            return hdc_send(session.native(), from->slot.pBuf, from->slot.len, limit);
        });
    });
    return code == 0 ? DRV_ERROR_NONE : send_error(code, flag);
}

} // namespace

// These two first try the blocking call on a busy session, and leave all else to the general way.

drvError_t halHdcSend(HDC_SESSION session, drvHdcMsg *msg, UINT64 flag, UINT32 timeout)
{
    const Message *from = Message::from(msg);
    if (flag || !from || static_cast<unsigned>(from->slot.len) - 1 >= kMaxSegment) [[unlikely]]
        return send(session, msg, flag, timeout);
    if (const HandleGuard guard(session); guard) [[likely]]
        if (hdc_send(session_of(guard).native(), from->slot.pBuf, from->slot.len, HDC_FOREVER) == 0)
            return DRV_ERROR_NONE;
    return send(session, msg, 0, 0);
}

drvError_t halHdcRecv(HDC_SESSION session, drvHdcMsg *msg, int, UINT64 flag, int *count,
                      UINT32 timeout)
{
    Message *into = Message::from(msg);
    if (flag || !into || into->slot.pBuf || into->capacity - 1 >= kMaxSegment || !count)
        [[unlikely]]
        return receive(session, msg, 1, flag, count, timeout);
    if (const HandleGuard guard(session); guard) [[likely]] {
        Session &own = session_of(guard);
        const ssize_t size = hdc_recv(own.native(), into->room, into->capacity, HDC_FOREVER);
        if (size >= 0) [[likely]]
            return deliver(*into, noted(own, size), 1, count);
    }
    return receive(session, msg, 1, 0, count, 0);
}

drvError_t halHdcRecvEx(HDC_SESSION session, drvHdcMsg *msg, int, int *count,
                        drvHdcRecvConfig *config)
{
    if (!config)
        return DRV_ERROR_INVALID_VALUE;
    return receive(session, msg, config->group_flag ? kMostJoined : 1, config->wait_flag, count,
                   config->timeout);
}

drvError_t drvHdcRecvPeek(HDC_SESSION session, int *len, int flag)
{
    if (!len)
        return DRV_ERROR_INVALID_VALUE;
    Deadline deadline = deadline_for(flag, 0);
    const ssize_t size =
        with_session(session, [&](Session &own) { return noted(own, own.next_size(deadline)); });
    if (size < 0)
        return receive_error(size, flag);
    *len = static_cast<int>(size);
    return DRV_ERROR_NONE;
}

drvError_t drvHdcRecvBuf(HDC_SESSION session, char *buffer, int capacity, int *len)
{
    if (!buffer || capacity < 0 || !len)
        return DRV_ERROR_INVALID_VALUE;
    const ssize_t size = with_session(session, [&](Session &own) {
        return noted(own,
                     hdc_recv(own.native(), buffer, std::min<size_t>(capacity, kMaxSegment), 0));
    });
    if (size == -ESHUTDOWN || size == -EINVAL || size == -EBADF)
        return receive_error(size, 0);
    if (size < 0)
        return DRV_ERROR_RECV_MESG;
    *len = static_cast<int>(size);
    return DRV_ERROR_NONE;
}
