// SPDX-License-Identifier: GPL-2.0 OR MIT
// The fast path and file transfer. Clients link to these, and must be told to do without.
#include "ascend/enums.hpp"
#include "ascend/environment.hpp"
#include "ascend/hal/handles.hpp"

#include <hdc/ascend/ascend_hal.h>

using namespace hdc::ascend;

namespace {

drvError_t unsupported(bool arguments_valid = true)
{
    return arguments_valid ? DRV_ERROR_NOT_SUPPORT : DRV_ERROR_INVALID_VALUE;
}

bool valid_memory(const drvHdcMemType &type, const void *buffer)
{
    return number_of(type) < HDC_MEM_TYPE_MAX && buffer;
}

using Progress = void (*)(drvHdcProgInfo *);

} // namespace

void *drvHdcMallocEx(drvHdcMemType, void *, unsigned, unsigned, int, unsigned)
{
    return nullptr;
}

drvError_t drvHdcFreeEx(drvHdcMemType type, void *buffer)
{
    return unsupported(valid_memory(type, buffer));
}

drvError_t drvHdcDmaMap(drvHdcMemType type, void *buffer, int devid)
{
    return unsupported(valid_memory(type, buffer) && valid_device(devid));
}

drvError_t drvHdcDmaReMap(drvHdcMemType type, void *buffer, int devid)
{
    return unsupported(valid_memory(type, buffer) && valid_device(devid));
}

drvError_t drvHdcDmaUnMap(drvHdcMemType type, void *buffer)
{
    return unsupported(valid_memory(type, buffer));
}

drvError_t halHdcFastSend(HDC_SESSION session, drvHdcFastSendMsg msg, UINT64, UINT32)
{
    return unsupported(was_session(session) && (msg.srcDataAddr || msg.srcCtrlAddr) &&
                       (msg.dstDataAddr || msg.dstCtrlAddr) && (msg.dataLen || msg.ctrlLen));
}

drvError_t halHdcFastRecv(HDC_SESSION session, drvHdcFastRecvMsg *msg, UINT64, UINT32)
{
    return unsupported(was_session(session) && msg);
}

#define UNSUPPORTED(name, ...)                                                                     \
    drvError_t name(__VA_ARGS__)                                                                   \
    {                                                                                              \
        return unsupported();                                                                      \
    }

UNSUPPORTED(halHdcRegisterMem, int, drvHdcMemType, void *, unsigned, unsigned)
UNSUPPORTED(halHdcUnregisterMem, drvHdcMemType, void *)
UNSUPPORTED(halHdcGetTransType, halHdcTransType *)
UNSUPPORTED(halHdcSetTransType, halHdcTransType)
UNSUPPORTED(halHdcWaitMemRelease, HDC_SESSION, int, drvHdcFastRecvMsg *)
UNSUPPORTED(halHdcWaitMemReleaseEx, HDC_SESSION, drvHdcWaitMsgInput *, drvHdcFastSendFinishMsg *)
UNSUPPORTED(halHdcClientWakeUp, HDC_CLIENT)
UNSUPPORTED(halHdcServerWakeUp, HDC_SERVER)
UNSUPPORTED(drvHdcGetTrustedBasePath, int, int, char *, unsigned)
UNSUPPORTED(drvHdcGetTrustedBasePathV2, int, int, char *, unsigned)
UNSUPPORTED(drvHdcGetTrustedBasePathEx, int, int, int, char *, unsigned)
UNSUPPORTED(drvHdcSendFile, int, int, const char *, const char *, Progress)
UNSUPPORTED(drvHdcSendFileV2, int, int, const char *, const char *, Progress)
UNSUPPORTED(drvHdcSendFileEx, int, int, int, const char *, const char *, Progress)
UNSUPPORTED(drvHdcSendDir, int, int, const char *, const char *, Progress)
