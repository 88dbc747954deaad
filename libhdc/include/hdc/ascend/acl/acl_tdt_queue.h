/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The acltdt queues, buffers and routes, served by libhdc. Link with -lacl_tdt_queue.
 *
 * A null pointer gives ACL_ERROR_INVALID_PARAM. Timeouts are in milliseconds: 0 is one attempt, and
 * a negative one has no limit. Signals end no wait. See docs/ascend.md.
 */
#ifndef HDC_ASCEND_ACL_TDT_QUEUE_H
#define HDC_ASCEND_ACL_TDT_QUEUE_H

#include "acl.h"

#define ACL_TDT_QUEUE_PERMISSION_MANAGE 1
#define ACL_TDT_QUEUE_PERMISSION_DEQUEUE 2
#define ACL_TDT_QUEUE_PERMISSION_ENQUEUE 4

#define ACL_TDT_QUEUE_ROUTE_UNBIND 0
#define ACL_TDT_QUEUE_ROUTE_BIND 1
#define ACL_TDT_QUEUE_ROUTE_BIND_ABNORMAL 2

typedef void *acltdtBuf;
typedef struct tagMemQueueAttr acltdtQueueAttr;
typedef struct acltdtQueueRoute acltdtQueueRoute;
typedef struct acltdtQueueRouteList acltdtQueueRouteList;
typedef struct acltdtQueueRouteQueryInfo acltdtQueueRouteQueryInfo;

typedef enum acltdtQueueAttrType {
    ACL_TDT_QUEUE_NAME_PTR,    /* the value is a const char *, so pass its address */
    ACL_TDT_QUEUE_DEPTH_UINT32 /* 2 to 8192; the queue holds one message fewer */
} acltdtQueueAttrType;

typedef enum acltdtQueueRouteParamType {
    ACL_TDT_QUEUE_ROUTE_SRC_UINT32,
    ACL_TDT_QUEUE_ROUTE_DST_UINT32,
    ACL_TDT_QUEUE_ROUTE_STATUS_INT32
} acltdtQueueRouteParamType;

typedef enum acltdtQueueRouteQueryMode {
    ACL_TDT_QUEUE_ROUTE_QUERY_SRC,
    ACL_TDT_QUEUE_ROUTE_QUERY_DST,
    ACL_TDT_QUEUE_ROUTE_QUERY_SRC_AND_DST,
    ACL_TDT_QUEUE_ROUTE_QUERY_ABNORMAL = 100
} acltdtQueueRouteQueryMode;

typedef enum acltdtQueueRouteQueryInfoParamType {
    ACL_TDT_QUEUE_ROUTE_QUERY_MODE_ENUM,
    ACL_TDT_QUEUE_ROUTE_QUERY_SRC_ID_UINT32,
    ACL_TDT_QUEUE_ROUTE_QUERY_DST_ID_UINT32
} acltdtQueueRouteQueryInfoParamType;

typedef enum acltdtAllocBufType { ACL_TDT_NORMAL_MEM, ACL_TDT_DVPP_MEM } acltdtAllocBufType;

/* Queues. A null attribute object means no name and a depth of 8. */
HDC_ASCEND_API acltdtQueueAttr *acltdtCreateQueueAttr(void);
HDC_ASCEND_API aclError acltdtDestroyQueueAttr(const acltdtQueueAttr *attr);
HDC_ASCEND_API aclError acltdtSetQueueAttr(acltdtQueueAttr *attr, acltdtQueueAttrType type,
                                           size_t len, const void *value);
HDC_ASCEND_API aclError acltdtGetQueueAttr(const acltdtQueueAttr *attr, acltdtQueueAttrType type,
                                           size_t len, size_t *written, void *value);
HDC_ASCEND_API aclError acltdtCreateQueue(const acltdtQueueAttr *attr, uint32_t *qid);
HDC_ASCEND_API aclError acltdtDestroyQueue(uint32_t qid);

/* Another process attaches after a grant, and waits up to its timeout for one. */
HDC_ASCEND_API aclError acltdtGrantQueue(uint32_t qid, int32_t pid, uint32_t permission,
                                         int32_t timeout);
HDC_ASCEND_API aclError acltdtAttachQueue(uint32_t qid, int32_t timeout, uint32_t *permission);

/* These hand a buffer over without copying. At the deadline they give ACL_ERROR_FAILURE. */
HDC_ASCEND_API aclError acltdtEnqueue(uint32_t qid, acltdtBuf buf, int32_t timeout);
HDC_ASCEND_API aclError acltdtDequeue(uint32_t qid, acltdtBuf *buf, int32_t timeout);

/* These copy. At the deadline they give ACL_ERROR_RT_QUEUE_FULL and ACL_ERROR_RT_QUEUE_EMPTY. */
HDC_ASCEND_API aclError acltdtEnqueueData(uint32_t qid, const void *data, size_t size,
                                          const void *user_data, size_t user_size, int32_t timeout,
                                          uint32_t reserved);
HDC_ASCEND_API aclError acltdtDequeueData(uint32_t qid, void *data, size_t capacity, size_t *size,
                                          void *user_data, size_t user_size, int32_t timeout);

/* Buffers. Each has 96 bytes of user data. A chain is enqueued and freed as one, by its head. */
HDC_ASCEND_API aclError acltdtAllocBuf(size_t size, uint32_t type, acltdtBuf *buf);
HDC_ASCEND_API aclError acltdtFreeBuf(acltdtBuf buf);
HDC_ASCEND_API aclError acltdtGetBufData(acltdtBuf buf, void **data, size_t *size);
HDC_ASCEND_API aclError acltdtSetBufDataLen(acltdtBuf buf, size_t len);
HDC_ASCEND_API aclError acltdtGetBufDataLen(acltdtBuf buf, size_t *len);
HDC_ASCEND_API aclError acltdtSetBufUserData(acltdtBuf buf, const void *src, size_t size,
                                             size_t offset);
HDC_ASCEND_API aclError acltdtGetBufUserData(acltdtBuf buf, void *dst, size_t size, size_t offset);
HDC_ASCEND_API aclError acltdtCopyBufRef(acltdtBuf buf, acltdtBuf *out);
HDC_ASCEND_API aclError acltdtAppendBufChain(acltdtBuf head, acltdtBuf buf);
HDC_ASCEND_API aclError acltdtGetBufChainNum(acltdtBuf head, uint32_t *num);
HDC_ASCEND_API aclError acltdtGetBufFromChain(acltdtBuf head, uint32_t index, acltdtBuf *out);

/* Routes, lists and queries are local objects. A list holds copies. */
HDC_ASCEND_API acltdtQueueRoute *acltdtCreateQueueRoute(uint32_t src, uint32_t dst);
HDC_ASCEND_API aclError acltdtDestroyQueueRoute(const acltdtQueueRoute *route);
HDC_ASCEND_API aclError acltdtGetQueueRouteParam(const acltdtQueueRoute *route,
                                                 acltdtQueueRouteParamType type, size_t len,
                                                 size_t *written, void *value);
HDC_ASCEND_API acltdtQueueRouteList *acltdtCreateQueueRouteList(void);
HDC_ASCEND_API aclError acltdtDestroyQueueRouteList(const acltdtQueueRouteList *list);
HDC_ASCEND_API aclError acltdtAddQueueRoute(acltdtQueueRouteList *list,
                                            const acltdtQueueRoute *route);
HDC_ASCEND_API aclError acltdtGetQueueRoute(const acltdtQueueRouteList *list, size_t index,
                                            acltdtQueueRoute *out);
HDC_ASCEND_API size_t acltdtGetQueueRouteNum(const acltdtQueueRouteList *list);
HDC_ASCEND_API acltdtQueueRouteQueryInfo *acltdtCreateQueueRouteQueryInfo(void);
HDC_ASCEND_API aclError acltdtDestroyQueueRouteQueryInfo(const acltdtQueueRouteQueryInfo *query);
HDC_ASCEND_API aclError acltdtSetQueueRouteQueryInfo(acltdtQueueRouteQueryInfo *query,
                                                     acltdtQueueRouteQueryInfoParamType type,
                                                     size_t len, const void *value);

/* Each entry is tried on its own, and its status says how it went. */
HDC_ASCEND_API aclError acltdtBindQueueRoutes(acltdtQueueRouteList *list);
HDC_ASCEND_API aclError acltdtUnbindQueueRoutes(acltdtQueueRouteList *list);
HDC_ASCEND_API aclError acltdtQueryQueueRoutes(const acltdtQueueRouteQueryInfo *query,
                                               acltdtQueueRouteList *out);

#endif
