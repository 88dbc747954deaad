// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "ascend/hal/message.hpp"

#include "ascend/hal/boundary.hpp"
#include "ascend/hal/handles.hpp"
#include "base/tls.hpp"

#include <cstdlib>

using namespace hdc::ascend;

namespace {

// Most clients allocate a message for each message, so a thread keeps one back, with its room.
HDC_FAST_TLS constinit thread_local Message *spare;

void destroy(Message *message)
{
    if (message)
        std::free(message->room);
    std::free(message);
}

struct SpareSweeper {
    ~SpareSweeper() { destroy(std::exchange(spare, nullptr)); }
};

void keep_or_destroy(Message *message)
{
    HDC_FAST_TLS thread_local const SpareSweeper sweeper;
    message->count = 0;
    if (message->capacity <= kMaxSegment && (!spare || spare->capacity < message->capacity))
        std::swap(message, spare);
    if (message)
        destroy(message);
}

} // namespace

bool Message::reserve(size_t size)
{
    if (room && size <= capacity)
        return true;
    const size_t wanted = std::bit_ceil(size);
    void *grown = std::realloc(room, wanted);
    if (!grown)
        return false;
    room = static_cast<char *>(grown);
    capacity = wanted;
    return true;
}

drvError_t drvHdcAllocMsg(HDC_SESSION session, drvHdcMsg **msg, int count)
{
    const bool usable = was_issued(session, Kind::connected) ||
                        (was_issued(session, Kind::accepted) && is_open(session));
    if (!usable || !msg || count != 1)
        return DRV_ERROR_INVALID_VALUE;
    Message *message = std::exchange(spare, nullptr);
    if (!message)
        message = static_cast<Message *>(std::calloc(1, sizeof *message));
    if (!message)
        return DRV_ERROR_MALLOC_FAIL;
    message->count = 1;
    message->slot = {};
    *msg = reinterpret_cast<drvHdcMsg *>(message);
    return DRV_ERROR_NONE;
}

drvError_t drvHdcFreeMsg(drvHdcMsg *msg)
{
    Message *message = Message::from(msg);
    if (!message)
        return DRV_ERROR_INVALID_VALUE;
    keep_or_destroy(message);
    return DRV_ERROR_NONE;
}

drvError_t drvHdcReuseMsg(drvHdcMsg *msg)
{
    Message *message = Message::from(msg);
    if (!message) [[unlikely]]
        return DRV_ERROR_INVALID_VALUE;
    message->slot = {};
    return DRV_ERROR_NONE;
}

drvError_t drvHdcAddMsgBuffer(drvHdcMsg *msg, char *buffer, int len)
{
    Message *message = Message::from(msg);
    if (!message || !buffer || len < 1) [[unlikely]]
        return DRV_ERROR_INVALID_VALUE;
    if (message->slot.pBuf) [[unlikely]]
        return DRV_ERROR_OVER_LIMIT;
    message->slot = {buffer, len};
    return DRV_ERROR_NONE;
}

drvError_t drvHdcGetMsgBuffer(drvHdcMsg *msg, int index, char **buffer, int *len)
{
    const Message *message = Message::from(msg);
    if (!message || index != 0 || !buffer || !len) [[unlikely]]
        return DRV_ERROR_INVALID_VALUE;
    *buffer = message->slot.pBuf;
    *len = message->slot.len;
    return DRV_ERROR_NONE;
}
