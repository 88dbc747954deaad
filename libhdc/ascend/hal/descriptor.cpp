// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "ascend/hal/descriptor.hpp"

#include "ascend/hal/boundary.hpp"
#include "ascend/hal/handles.hpp"
#include "base/tls.hpp"

#include <cstdlib>

using namespace hdc::ascend;

namespace {

// Most clients allocate a descriptor for each message, so a thread keeps one back, with its room.
HDC_QUICK_TLS constinit thread_local Descriptor *spare;

void destroy(Descriptor *descriptor)
{
    if (descriptor)
        std::free(descriptor->room);
    std::free(descriptor);
}

struct SpareSweeper {
    ~SpareSweeper() { destroy(std::exchange(spare, nullptr)); }
};

void keep_or_destroy(Descriptor *descriptor)
{
    HDC_QUICK_TLS thread_local const SpareSweeper sweeper;
    descriptor->count = 0;
    if (descriptor->capacity <= kMaxSegment && (!spare || spare->capacity < descriptor->capacity))
        std::swap(descriptor, spare);
    if (descriptor)
        destroy(descriptor);
}

} // namespace

bool Descriptor::reserve(size_t size)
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
    Descriptor *descriptor = std::exchange(spare, nullptr);
    if (!descriptor)
        descriptor = static_cast<Descriptor *>(std::calloc(1, sizeof *descriptor));
    if (!descriptor)
        return DRV_ERROR_MALLOC_FAIL;
    descriptor->count = 1;
    descriptor->slot = {};
    *msg = reinterpret_cast<drvHdcMsg *>(descriptor);
    return DRV_ERROR_NONE;
}

drvError_t drvHdcFreeMsg(drvHdcMsg *msg)
{
    Descriptor *descriptor = Descriptor::from(msg);
    if (!descriptor)
        return DRV_ERROR_INVALID_VALUE;
    keep_or_destroy(descriptor);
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
