/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The layouts, values and signatures that programs built elsewhere rely on. Valid C and C++. */
#ifndef HDC_TESTS_ASCEND_ABI_H
#define HDC_TESTS_ASCEND_ABI_H

#include <acl/acl.h>
#include <acl/acl_base.h>
#include <acl/acl_rt.h>
#include <acl/acl_tdt.h>
#include <acl/acl_tdt_queue.h>
#include <ascend_hal.h>
#include <assert.h>
#include <driver/ascend_hal.h>

/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are names */
#define IS(name, value) static_assert((long)(name) == (value), #name);
#define SIZE(tag, size) IS(sizeof(struct tag), size)
#define AT(tag, field, offset) IS(offsetof(struct tag, field), offset)
#define ERROR(name, value) IS(DRV_ERROR_##name, value)
#define SERVICE(name, value) IS(HDC_SERVICE_TYPE_##name, value)
#define ATTR(name, value) IS(HDC_SESSION_ATTR_##name, value)
#define QUEUE(name, value) IS(ACL_TDT_QUEUE_##name, value)
#define RT(name, value) IS(ACL_ERROR_RT_##name, value)
/* NOLINTEND(bugprone-macro-parentheses) */

/* clang-format off */
IS(sizeof(enum tagDrvError), 4) IS(sizeof(hdcError_t), 4) IS(sizeof(aclError), 4)
IS(sizeof(UINT64), 8) IS(sizeof(UINT32), 4)

SIZE(drvHdcMsgBuf, 16) AT(drvHdcMsgBuf, pBuf, 0) AT(drvHdcMsgBuf, len, 8)
SIZE(drvHdcMsg, 8) AT(drvHdcMsg, count, 0) AT(drvHdcMsg, bufList, 8)
SIZE(drvHdcCapacity, 8) AT(drvHdcCapacity, chanType, 0) AT(drvHdcCapacity, maxSegment, 4)
SIZE(drvHdcEvent, 16) AT(drvHdcEvent, events, 0) AT(drvHdcEvent, data, 8)
SIZE(drvHdcRecvConfig, 32) AT(drvHdcRecvConfig, wait_flag, 0) AT(drvHdcRecvConfig, timeout, 8)
AT(drvHdcRecvConfig, group_flag, 12) AT(drvHdcRecvConfig, reserved_params1, 16)
AT(drvHdcRecvConfig, reserved_params2, 20) AT(drvHdcRecvConfig, reserved_params3, 24)
AT(drvHdcRecvConfig, reserved_params4, 28)
SIZE(drvHdcSessionInfo, 40) AT(drvHdcSessionInfo, devid, 0) AT(drvHdcSessionInfo, fid, 4)
AT(drvHdcSessionInfo, res, 8)
SIZE(drvHdcProgInfo, 288) AT(drvHdcProgInfo, name, 0) AT(drvHdcProgInfo, progress, 256)
AT(drvHdcProgInfo, send_bytes, 264) AT(drvHdcProgInfo, rate, 272)
AT(drvHdcProgInfo, remain_time, 280)
SIZE(drvHdcFastSendMsg, 40) AT(drvHdcFastSendMsg, srcDataAddr, 0)
AT(drvHdcFastSendMsg, dstDataAddr, 8) AT(drvHdcFastSendMsg, srcCtrlAddr, 16)
AT(drvHdcFastSendMsg, dstCtrlAddr, 24) AT(drvHdcFastSendMsg, dataLen, 32)
AT(drvHdcFastSendMsg, ctrlLen, 36)
SIZE(drvHdcFastRecvMsg, 24) AT(drvHdcFastRecvMsg, dataAddr, 0) AT(drvHdcFastRecvMsg, ctrlAddr, 8)
AT(drvHdcFastRecvMsg, dataLen, 16) AT(drvHdcFastRecvMsg, ctrlLen, 20)
SIZE(drvHdcFastSendFinishMsg, 40) AT(drvHdcFastSendFinishMsg, dataAddr, 0)
AT(drvHdcFastSendFinishMsg, ctrlAddr, 8) AT(drvHdcFastSendFinishMsg, dataLen, 16)
AT(drvHdcFastSendFinishMsg, ctrlLen, 20) AT(drvHdcFastSendFinishMsg, result, 24)
AT(drvHdcFastSendFinishMsg, rsv1, 28) AT(drvHdcFastSendFinishMsg, rsv2, 32)
SIZE(drvHdcWaitMsgInput, 16) AT(drvHdcWaitMsgInput, time_out, 0)
AT(drvHdcWaitMsgInput, result_type, 4) AT(drvHdcWaitMsgInput, rsv1, 8)
AT(drvHdcWaitMsgInput, rsv2, 12)
SIZE(HdcSessionNotify, 24) AT(HdcSessionNotify, connect_notify, 0)
AT(HdcSessionNotify, close_notify, 8) AT(HdcSessionNotify, data_in_notify, 16)

ERROR(NONE, 0) ERROR(NO_DEVICE, 1) ERROR(INVALID_DEVICE, 2) ERROR(INVALID_VALUE, 3)
ERROR(INVALID_HANDLE, 4) ERROR(OUT_OF_MEMORY, 6) ERROR(INNER_ERR, 7) ERROR(PARA_ERROR, 8)
ERROR(REPEATED_INIT, 10) ERROR(NO_RESOURCES, 14) ERROR(WAIT_TIMEOUT, 16) ERROR(IOCRL_FAIL, 17)
ERROR(SOCKET_CREATE, 18) ERROR(SOCKET_CONNECT, 19) ERROR(SOCKET_ACCEPT, 22) ERROR(CLIENT_BUSY, 23)
ERROR(SOCKET_CLOSE, 25) ERROR(RECV_MESG, 26) ERROR(SEND_MESG, 27) ERROR(SERVER_BUSY, 28)
ERROR(SERVER_CREATE_FAIL, 31) ERROR(DEVICE_NOT_READY, 34) ERROR(REMOTE_NOT_LISTEN, 35)
ERROR(NON_BLOCK, 36) ERROR(OVER_LIMIT, 37) ERROR(FILE_OPS, 38) ERROR(MALLOC_FAIL, 40)
ERROR(DEV_PROCESS_HANG, 43) ERROR(REMOTE_NO_SESSION, 44) ERROR(OPER_NOT_PERMITTED, 46)
ERROR(DST_PATH_ILLEGAL, 52) ERROR(OPEN_FAILED, 53) ERROR(NO_FREE_SPACE, 54)
ERROR(LOCAL_ABNORMAL_FILE, 55) ERROR(DST_PERMISSION_DENIED, 56) ERROR(SERVER_HAS_BEEN_CREATED, 61)
ERROR(DST_FILE_IS_BEING_WRITTEN, 80) ERROR(EPOLL_CLOSE, 81) ERROR(TRANS_LINK_ABNORMAL, 96)
ERROR(NOT_SUPPORT, 0xfffe)

SERVICE(DMP, 0) SERVICE(PROFILING, 1) SERVICE(IDE1, 2) SERVICE(FILE_TRANS, 3) SERVICE(IDE2, 4)
SERVICE(LOG, 5) SERVICE(RDMA, 6) SERVICE(BBOX, 7) SERVICE(FRAMEWORK, 8) SERVICE(TSD, 9)
SERVICE(TDT, 10) SERVICE(PROF, 11) SERVICE(IDE_FILE_TRANS, 12) SERVICE(DUMP, 13) SERVICE(USER3, 14)
SERVICE(DVPP, 15) SERVICE(QUEUE, 16) SERVICE(UPGRADE, 17) SERVICE(RDMA_V2, 18) SERVICE(TEST, 19)
SERVICE(KMS, 20) SERVICE(USER_START, 64) SERVICE(USER_END, 127) SERVICE(MAX, 128)

ATTR(DEV_ID, 0) ATTR(UID, 1) ATTR(RUN_ENV, 2) ATTR(VFID, 3) ATTR(LOCAL_CREATE_PID, 4)
ATTR(PEER_CREATE_PID, 5) ATTR(STATUS, 6) ATTR(DFX, 7) ATTR(MAX, 8)
IS(HDC_SERVER_ATTR_DEV_ID, 0) IS(HDC_SERVER_ATTR_MAX, 1)
IS(HDC_SESSION_STATUS_CONNECT, 1) IS(HDC_SESSION_STATUS_CLOSE, 2)
IS(HDC_SESSION_STATUS_UNKNOW_ERR, 3) IS(HDC_SESSION_STATUS_MAX, 4)
IS(HDC_SESSION_CLOSE_FLAG_NORMAL, 0) IS(HDC_SESSION_CLOSE_FLAG_LOCAL, 1)
IS(HDC_SESSION_CLOSE_FLAG_MAX, 2)
IS(HDC_CHAN_TYPE_SOCKET, 0) IS(HDC_CHAN_TYPE_PCIE, 1) IS(HDC_CHAN_TYPE_MAX, 2)
IS(HDC_TRANS_USE_SOCKET, 0) IS(HDC_TRANS_USE_PCIE, 1) IS(HDC_TRANS_USE_XLINK, 1)
IS(HDC_MEM_TYPE_TX_DATA, 0) IS(HDC_MEM_TYPE_TX_CTRL, 1) IS(HDC_MEM_TYPE_RX_DATA, 2)
IS(HDC_MEM_TYPE_RX_CTRL, 3) IS(HDC_MEM_TYPE_DVPP, 4) IS(HDC_MEM_TYPE_ANY, 5) IS(HDC_MEM_TYPE_MAX, 6)
IS(HDC_FLAG_NOWAIT, 1) IS(HDC_FLAG_WAIT_TIMEOUT, 2) IS(HDC_FLAG_MAP_VA32BIT, 2)
IS(HDC_FLAG_MAP_HUGE, 4) IS(HDC_EPOLL_CTL_ADD, 0) IS(HDC_EPOLL_CTL_DEL, 1) IS(HDC_EPOLL_CONN_IN, 1)
IS(HDC_EPOLL_DATA_IN, 2) IS(HDC_EPOLL_FAST_DATA_IN, 4) IS(HDC_EPOLL_SESSION_CLOSE, 8)
IS(RUN_ENV_UNKNOW, 0) IS(RUN_ENV_PHYSICAL, 1) IS(RUN_ENV_PHYSICAL_CONTAINER, 2)
IS(RUN_ENV_VIRTUAL, 3) IS(RUN_ENV_VIRTUAL_CONTAINER, 4)
IS(HDC_SESSION_MEM_MAX_NUM, 100) IS(HDC_SESSION_INFO_RES_CNT, 8)

QUEUE(PERMISSION_MANAGE, 1) QUEUE(PERMISSION_DEQUEUE, 2) QUEUE(PERMISSION_ENQUEUE, 4)
QUEUE(ROUTE_UNBIND, 0) QUEUE(ROUTE_BIND, 1) QUEUE(ROUTE_BIND_ABNORMAL, 2)
QUEUE(NAME_PTR, 0) QUEUE(DEPTH_UINT32, 1)
QUEUE(ROUTE_SRC_UINT32, 0) QUEUE(ROUTE_DST_UINT32, 1) QUEUE(ROUTE_STATUS_INT32, 2)
QUEUE(ROUTE_QUERY_SRC, 0) QUEUE(ROUTE_QUERY_DST, 1) QUEUE(ROUTE_QUERY_SRC_AND_DST, 2)
QUEUE(ROUTE_QUERY_ABNORMAL, 100) QUEUE(ROUTE_QUERY_MODE_ENUM, 0) QUEUE(ROUTE_QUERY_SRC_ID_UINT32, 1)
QUEUE(ROUTE_QUERY_DST_ID_UINT32, 2)
IS(ACL_TDT_NORMAL_MEM, 0) IS(ACL_TDT_DVPP_MEM, 1) IS(ACL_DEVICE, 0) IS(ACL_HOST, 1)
IS(ACL_TENSOR_DATA_TENSOR, 0) IS(ACL_FLOAT, 0)
RT(PARAM_INVALID, 107000) RT(FEATURE_NOT_SUPPORT, 207000) RT(MEMORY_ALLOCATION, 207001)
RT(RESOURCE_ALLOC_FAIL, 207005) RT(NO_PERMISSION, 207006) RT(OVER_LIMIT, 207012)
RT(QUEUE_EMPTY, 207013) RT(QUEUE_FULL, 207014) RT(DRV_INTERNAL_ERROR, 507899)

#ifdef __cplusplus
IS(ACL_SUCCESS, 0) IS(ACL_ERROR_NONE, 0) IS(ACL_ERROR_INVALID_PARAM, 100000)
IS(ACL_ERROR_BAD_ALLOC, 200000) IS(ACL_ERROR_FEATURE_UNSUPPORTED, 200006)
IS(ACL_ERROR_FAILURE, 500001)
#endif
/* clang-format on */

#endif
