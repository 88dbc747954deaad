/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef HDC_TESTS_ASCEND_QUEUE_H
#define HDC_TESTS_ASCEND_QUEUE_H

#include "fixture.h"

#include <acl/acl.h>
#include <acl/acl_tdt_queue.h>

#define PARAM(call) CHECK_EQ(call, ACL_ERROR_INVALID_PARAM)
#define RT_PARAM(call) CHECK_EQ(call, ACL_ERROR_RT_PARAM_INVALID)
#define FAILURE(call) CHECK_EQ(call, ACL_ERROR_FAILURE)
#define DRV(call) CHECK_EQ(call, ACL_ERROR_RT_DRV_INTERNAL_ERROR)
#define LIMIT(call) CHECK_EQ(call, ACL_ERROR_RT_OVER_LIMIT)
#define FULL(call) CHECK_EQ(call, ACL_ERROR_RT_QUEUE_FULL)
#define EMPTY(call) CHECK_EQ(call, ACL_ERROR_RT_QUEUE_EMPTY)
#define DENIED(call) CHECK_EQ(call, ACL_ERROR_RT_NO_PERMISSION)

enum { QUEUE_IDS = 4096, ABSENT_QUEUE = 4000, FOREVER = -1 };

static inline aclError create_queue(uint32_t depth, uint32_t *qid)
{
    acltdtQueueAttr *attr = acltdtCreateQueueAttr();

    CHECK_OK(acltdtSetQueueAttr(attr, ACL_TDT_QUEUE_DEPTH_UINT32, sizeof depth, &depth));
    const aclError result = acltdtCreateQueue(attr, qid);
    CHECK_OK(acltdtDestroyQueueAttr(attr));
    return result;
}

static inline uint32_t make_queue(uint32_t depth)
{
    uint32_t qid;

    CHECK_OK(create_queue(depth, &qid));
    return qid;
}

static inline aclError put(uint32_t qid, int number, int32_t timeout)
{
    return acltdtEnqueueData(qid, &number, sizeof number, NULL, 0, timeout, 0);
}

static inline aclError take(uint32_t qid, int *number, int32_t timeout)
{
    size_t size;

    return acltdtDequeueData(qid, number, sizeof *number, &size, NULL, 0, timeout);
}

static inline void expect_number(uint32_t qid, int expected)
{
    int number;

    CHECK_OK(take(qid, &number, FOREVER));
    CHECK_EQ(number, expected);
}

static inline char *data_of(acltdtBuf buf)
{
    void *data;
    size_t size;

    CHECK_OK(acltdtGetBufData(buf, &data, &size));
    return data;
}

static inline acltdtBuf make_buffer(const char *text)
{
    acltdtBuf buf;

    CHECK_OK(acltdtAllocBuf(64, ACL_TDT_NORMAL_MEM, &buf));
    snprintf(data_of(buf), 64, "%s", text);
    CHECK_OK(acltdtSetBufDataLen(buf, strlen(text)));
    return buf;
}

#endif
