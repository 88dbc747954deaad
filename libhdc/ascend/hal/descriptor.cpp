// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "ascend/hal/descriptor.hpp"

#include "ascend/hal/handles.hpp"

#include <cstdlib>

using namespace hdc::ascend;

bool Descriptor::reserve(size_t size)
{
    if (room && size <= capacity)
        return true;
    // A room that is used again doubles, so that rising sizes seldom outgrow it.
    const size_t wanted = room ? std::bit_ceil(size) : std::max<size_t>(size, 1);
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
    auto *descriptor = static_cast<Descriptor *>(std::malloc(sizeof(Descriptor)));
    if (!descriptor)
        return DRV_ERROR_MALLOC_FAIL;
    *descriptor = {.count = 1, .slot = {}, .room = nullptr, .capacity = 0};
    *msg = reinterpret_cast<drvHdcMsg *>(descriptor);
    return DRV_ERROR_NONE;
}

drvError_t drvHdcFreeMsg(drvHdcMsg *msg)
{
    Descriptor *descriptor = Descriptor::from(msg);
    if (!descriptor)
        return DRV_ERROR_INVALID_VALUE;
    std::free(descriptor->room);
    std::free(descriptor);
    return DRV_ERROR_NONE;
}

drvError_t drvHdcReuseMsg(drvHdcMsg *msg)
{
    Descriptor *descriptor = Descriptor::from(msg);
    if (!descriptor) [[unlikely]]
        return DRV_ERROR_INVALID_VALUE;
    descriptor->slot = {};
    return DRV_ERROR_NONE;
}

drvError_t drvHdcAddMsgBuffer(drvHdcMsg *msg, char *buffer, int len)
{
    Descriptor *descriptor = Descriptor::from(msg);
    if (!descriptor || !buffer || len < 1) [[unlikely]]
        return DRV_ERROR_INVALID_VALUE;
    if (descriptor->slot.pBuf) [[unlikely]]
        return DRV_ERROR_OVER_LIMIT;
    descriptor->slot = {buffer, len};
    return DRV_ERROR_NONE;
}

drvError_t drvHdcGetMsgBuffer(drvHdcMsg *msg, int index, char **buffer, int *len)
{
    const Descriptor *descriptor = Descriptor::from(msg);
    if (!descriptor || index != 0 || !buffer || !len) [[unlikely]]
        return DRV_ERROR_INVALID_VALUE;
    *buffer = descriptor->slot.pBuf;
    *len = descriptor->slot.len;
    return DRV_ERROR_NONE;
}
