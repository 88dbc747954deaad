/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Link with -lascendcl. */
#ifndef HDC_ASCEND_ACL_RT_H
#define HDC_ASCEND_ACL_RT_H

#include "acl_base.h"

typedef void *aclrtMbuf;

typedef enum aclrtRunMode { ACL_DEVICE, ACL_HOST } aclrtRunMode;

/* These only check the id. */
HDC_ASCEND_API aclError aclrtSetDevice(int32_t device);
HDC_ASCEND_API aclError aclrtResetDevice(int32_t device);
HDC_ASCEND_API aclError aclrtResetDeviceForce(int32_t device);

HDC_ASCEND_API aclError aclrtGetRunMode(aclrtRunMode *mode);

/* The buffer calls of acl_tdt_queue.h under other names, on the same handles. */
HDC_ASCEND_API aclError aclrtAllocBuf(aclrtMbuf *buf, size_t size);
HDC_ASCEND_API aclError aclrtFreeBuf(aclrtMbuf buf);
HDC_ASCEND_API aclError aclrtGetBufData(aclrtMbuf buf, void **data, size_t *size);
HDC_ASCEND_API aclError aclrtSetBufDataLen(aclrtMbuf buf, size_t len);
HDC_ASCEND_API aclError aclrtGetBufDataLen(aclrtMbuf buf, size_t *len);
HDC_ASCEND_API aclError aclrtSetBufUserData(aclrtMbuf buf, const void *src, size_t size,
                                            size_t offset);
HDC_ASCEND_API aclError aclrtGetBufUserData(aclrtMbuf buf, void *dst, size_t size, size_t offset);
HDC_ASCEND_API aclError aclrtCopyBufRef(aclrtMbuf buf, aclrtMbuf *out);
HDC_ASCEND_API aclError aclrtAppendBufChain(aclrtMbuf head, aclrtMbuf buf);
HDC_ASCEND_API aclError aclrtGetBufChainNum(aclrtMbuf head, uint32_t *num);
HDC_ASCEND_API aclError aclrtGetBufFromChain(aclrtMbuf head, uint32_t index, aclrtMbuf *out);

#endif
