/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The HDC calls of the Ascend HAL, served by libhdc. Link with -lascend_hal.
 *
 * A null pointer, or a handle that is stale or of the wrong kind, gives DRV_ERROR_INVALID_VALUE.
 * Any thread may make any call, and signals end no wait. See docs/ascend.md.
 */
#ifndef HDC_ASCEND_HAL_H
#define HDC_ASCEND_HAL_H

#include "linkage.h"

#include <stddef.h>
#include <stdint.h>

typedef unsigned long long UINT64;
typedef unsigned int UINT32;

typedef void *HDC_CLIENT;
typedef void *HDC_SERVER;
typedef void *HDC_SESSION;
typedef void *HDC_EPOLL;

typedef enum tagDrvError {
    DRV_ERROR_NONE = 0,
    DRV_ERROR_NO_DEVICE = 1,
    DRV_ERROR_INVALID_DEVICE = 2,
    DRV_ERROR_INVALID_VALUE = 3,
    DRV_ERROR_INVALID_HANDLE = 4,
    DRV_ERROR_OUT_OF_MEMORY = 6,
    DRV_ERROR_INNER_ERR = 7,
    DRV_ERROR_PARA_ERROR = 8,
    DRV_ERROR_REPEATED_INIT = 10,
    DRV_ERROR_NO_RESOURCES = 14,
    DRV_ERROR_WAIT_TIMEOUT = 16,
    DRV_ERROR_IOCRL_FAIL = 17,
    DRV_ERROR_SOCKET_CREATE = 18,
    DRV_ERROR_SOCKET_CONNECT = 19,
    DRV_ERROR_SOCKET_ACCEPT = 22,
    DRV_ERROR_CLIENT_BUSY = 23,
    DRV_ERROR_SOCKET_CLOSE = 25,
    DRV_ERROR_RECV_MESG = 26,
    DRV_ERROR_SEND_MESG = 27,
    DRV_ERROR_SERVER_BUSY = 28,
    DRV_ERROR_SERVER_CREATE_FAIL = 31,
    DRV_ERROR_DEVICE_NOT_READY = 34,
    DRV_ERROR_REMOTE_NOT_LISTEN = 35,
    DRV_ERROR_NON_BLOCK = 36,
    DRV_ERROR_OVER_LIMIT = 37,
    DRV_ERROR_FILE_OPS = 38,
    DRV_ERROR_MALLOC_FAIL = 40,
    DRV_ERROR_DEV_PROCESS_HANG = 43,
    DRV_ERROR_REMOTE_NO_SESSION = 44,
    DRV_ERROR_OPER_NOT_PERMITTED = 46,
    DRV_ERROR_DST_PATH_ILLEGAL = 52,
    DRV_ERROR_OPEN_FAILED = 53,
    DRV_ERROR_NO_FREE_SPACE = 54,
    DRV_ERROR_LOCAL_ABNORMAL_FILE = 55,
    DRV_ERROR_DST_PERMISSION_DENIED = 56,
    DRV_ERROR_SERVER_HAS_BEEN_CREATED = 61,
    DRV_ERROR_DST_FILE_IS_BEING_WRITTEN = 80,
    DRV_ERROR_EPOLL_CLOSE = 81,
    DRV_ERROR_TRANS_LINK_ABNORMAL = 96,
    DRV_ERROR_NOT_SUPPORT = 0xfffe
} drvError_t;

typedef drvError_t hdcError_t;

enum drvHdcServiceType {
    HDC_SERVICE_TYPE_DMP,
    HDC_SERVICE_TYPE_PROFILING,
    HDC_SERVICE_TYPE_IDE1,
    HDC_SERVICE_TYPE_FILE_TRANS,
    HDC_SERVICE_TYPE_IDE2,
    HDC_SERVICE_TYPE_LOG,
    HDC_SERVICE_TYPE_RDMA,
    HDC_SERVICE_TYPE_BBOX,
    HDC_SERVICE_TYPE_FRAMEWORK,
    HDC_SERVICE_TYPE_TSD,
    HDC_SERVICE_TYPE_TDT,
    HDC_SERVICE_TYPE_PROF,
    HDC_SERVICE_TYPE_IDE_FILE_TRANS,
    HDC_SERVICE_TYPE_DUMP,
    HDC_SERVICE_TYPE_USER3,
    HDC_SERVICE_TYPE_DVPP,
    HDC_SERVICE_TYPE_QUEUE,
    HDC_SERVICE_TYPE_UPGRADE,
    HDC_SERVICE_TYPE_RDMA_V2,
    HDC_SERVICE_TYPE_TEST,
    HDC_SERVICE_TYPE_KMS,
    HDC_SERVICE_TYPE_USER_START = 64,
    HDC_SERVICE_TYPE_USER_END = 127,
    HDC_SERVICE_TYPE_MAX
};

enum drvHdcSessionAttr {
    HDC_SESSION_ATTR_DEV_ID,
    HDC_SESSION_ATTR_UID, /* 1 if the connecting process was root, else 0 */
    HDC_SESSION_ATTR_RUN_ENV,
    HDC_SESSION_ATTR_VFID,
    HDC_SESSION_ATTR_LOCAL_CREATE_PID,
    HDC_SESSION_ATTR_PEER_CREATE_PID,
    HDC_SESSION_ATTR_STATUS,
    HDC_SESSION_ATTR_DFX, /* writes both ends' statistics to standard error */
    HDC_SESSION_ATTR_MAX
};

enum drvHdcServerAttr { HDC_SERVER_ATTR_DEV_ID, HDC_SERVER_ATTR_MAX };

enum drvHdcSessionStatus {
    HDC_SESSION_STATUS_CONNECT = 1,
    HDC_SESSION_STATUS_CLOSE,
    HDC_SESSION_STATUS_UNKNOW_ERR,
    HDC_SESSION_STATUS_MAX
};

enum drvHdcSessionCloseType {
    HDC_SESSION_CLOSE_FLAG_NORMAL,
    HDC_SESSION_CLOSE_FLAG_LOCAL, /* only the peer's sends fail */
    HDC_SESSION_CLOSE_FLAG_MAX
};

enum drvHdcChanType { HDC_CHAN_TYPE_SOCKET, HDC_CHAN_TYPE_PCIE, HDC_CHAN_TYPE_MAX };

enum halHdcTransType { HDC_TRANS_USE_SOCKET = 0, HDC_TRANS_USE_PCIE = 1, HDC_TRANS_USE_XLINK = 1 };

enum drvHdcMemType {
    HDC_MEM_TYPE_TX_DATA,
    HDC_MEM_TYPE_TX_CTRL,
    HDC_MEM_TYPE_RX_DATA,
    HDC_MEM_TYPE_RX_CTRL,
    HDC_MEM_TYPE_DVPP,
    HDC_MEM_TYPE_ANY,
    HDC_MEM_TYPE_MAX
};

/* With neither, a send or a receive blocks. WAIT_TIMEOUT wins, and counts in milliseconds. */
#define HDC_FLAG_NOWAIT 0x1
#define HDC_FLAG_WAIT_TIMEOUT 0x2

#define HDC_FLAG_MAP_VA32BIT 0x2
#define HDC_FLAG_MAP_HUGE 0x4

#define HDC_EPOLL_CTL_ADD 0
#define HDC_EPOLL_CTL_DEL 1

#define HDC_EPOLL_CONN_IN 0x1
#define HDC_EPOLL_DATA_IN 0x2
#define HDC_EPOLL_FAST_DATA_IN 0x4
#define HDC_EPOLL_SESSION_CLOSE 0x8

#define RUN_ENV_UNKNOW 0
#define RUN_ENV_PHYSICAL 1
#define RUN_ENV_PHYSICAL_CONTAINER 2
#define RUN_ENV_VIRTUAL 3
#define RUN_ENV_VIRTUAL_CONTAINER 4

#define HDC_SESSION_MEM_MAX_NUM 100
#define HDC_SESSION_INFO_RES_CNT 8

struct drvHdcMsgBuf {
    char *pBuf;
    int len;
};

/* Comes from drvHdcAllocMsg(), with one element in bufList. */
struct drvHdcMsg {
    int count;
    __extension__ struct drvHdcMsgBuf bufList[0];
};

struct drvHdcCapacity {
    enum drvHdcChanType chanType;
    unsigned int maxSegment;
};

struct drvHdcEvent {
    unsigned int events;
    uintptr_t data;
};

struct drvHdcRecvConfig {
    UINT64 wait_flag;
    UINT32 timeout;
    int group_flag; /* nonzero joins up to 7 queued messages */
    int reserved_params1;
    int reserved_params2;
    int reserved_params3;
    int reserved_params4;
};

struct drvHdcSessionInfo {
    unsigned int devid;
    unsigned int fid;
    unsigned int res[HDC_SESSION_INFO_RES_CNT];
};

struct drvHdcProgInfo {
    char name[256];
    int progress;
    long long send_bytes;
    long long rate;
    int remain_time;
};

struct drvHdcFastSendMsg {
    unsigned long long srcDataAddr;
    unsigned long long dstDataAddr;
    unsigned long long srcCtrlAddr;
    unsigned long long dstCtrlAddr;
    unsigned int dataLen;
    unsigned int ctrlLen;
};

struct drvHdcFastRecvMsg {
    unsigned long long dataAddr;
    unsigned long long ctrlAddr;
    unsigned int dataLen;
    unsigned int ctrlLen;
};

struct drvHdcFastSendFinishMsg {
    unsigned long long dataAddr;
    unsigned long long ctrlAddr;
    unsigned int dataLen;
    unsigned int ctrlLen;
    unsigned int result;
    unsigned int rsv1;
    unsigned int rsv2;
};

struct drvHdcWaitMsgInput {
    int time_out;
    unsigned int result_type;
    unsigned int rsv1;
    unsigned int rsv2;
};

typedef int (*drvHdcSessionConnectNotify)(int devid, int vfid, int peer_pid, int local_pid);
typedef int (*drvHdcSessionCloseNotify)(int devid, int vfid, int peer_pid, int local_pid);
typedef int (*drvHdcSessionDataInNotify)(int devid, int vfid, int local_pid);

struct HdcSessionNotify {
    drvHdcSessionConnectNotify connect_notify;
    drvHdcSessionCloseNotify close_notify;
    drvHdcSessionDataInNotify data_in_notify;
};

/* The platform */
HDC_ASCEND_API drvError_t drvGetPlatformInfo(uint32_t *info);
HDC_ASCEND_API drvError_t halGetAPIVersion(int *version);
HDC_ASCEND_API drvError_t drvGetDevNum(uint32_t *count);
HDC_ASCEND_API drvError_t drvGetDevIDs(uint32_t *ids, uint32_t len);
HDC_ASCEND_API drvError_t drvHdcGetCapacity(struct drvHdcCapacity *capacity);

/* Clients. The timeout is in seconds, up to 30, which 0 also means. A connect awaits the accept. */
HDC_ASCEND_API drvError_t drvHdcClientCreate(HDC_CLIENT *client, int max_sessions, int service,
                                             int timeout);
HDC_ASCEND_API drvError_t drvHdcClientDestroy(HDC_CLIENT client);
HDC_ASCEND_API drvError_t drvHdcSessionConnect(int peer_node, int peer_devid, HDC_CLIENT client,
                                               HDC_SESSION *session);
HDC_ASCEND_API drvError_t halHdcSessionConnectEx(int peer_node, int peer_devid, int peer_pid,
                                                 HDC_CLIENT client, HDC_SESSION *session);

/* Servers */
HDC_ASCEND_API drvError_t drvHdcServerCreate(int devid, int service, HDC_SERVER *server);
HDC_ASCEND_API drvError_t drvHdcServerDestroy(HDC_SERVER server);
HDC_ASCEND_API drvError_t drvHdcSessionAccept(HDC_SERVER server, HDC_SESSION *session);
HDC_ASCEND_API drvError_t halHdcGetServerAttr(HDC_SERVER server, int attr, int *value);

/* Sessions. Each must be closed, whatever became of its peer. */
HDC_ASCEND_API drvError_t drvHdcSetSessionReference(HDC_SESSION session);
HDC_ASCEND_API drvError_t drvHdcSessionClose(HDC_SESSION session);
HDC_ASCEND_API drvError_t halHdcSessionCloseEx(HDC_SESSION session, int type);
HDC_ASCEND_API drvError_t halHdcGetSessionAttr(HDC_SESSION session, int attr, int *value);
HDC_ASCEND_API drvError_t halHdcGetSessionInfo(HDC_SESSION session, struct drvHdcSessionInfo *info);

/* Descriptors. An added buffer stays the caller's; a received one lasts until reuse or free. */
HDC_ASCEND_API drvError_t drvHdcAllocMsg(HDC_SESSION session, struct drvHdcMsg **msg, int count);
HDC_ASCEND_API drvError_t drvHdcFreeMsg(struct drvHdcMsg *msg);
HDC_ASCEND_API drvError_t drvHdcReuseMsg(struct drvHdcMsg *msg);
HDC_ASCEND_API drvError_t drvHdcAddMsgBuffer(struct drvHdcMsg *msg, char *buffer, int len);
HDC_ASCEND_API drvError_t drvHdcGetMsgBuffer(struct drvHdcMsg *msg, int index, char **buffer,
                                             int *len);

/* Sending and receiving */
HDC_ASCEND_API drvError_t halHdcSend(HDC_SESSION session, struct drvHdcMsg *msg, UINT64 flag,
                                     UINT32 timeout);
HDC_ASCEND_API drvError_t halHdcRecv(HDC_SESSION session, struct drvHdcMsg *msg, int ignored,
                                     UINT64 flag, int *count, UINT32 timeout);
HDC_ASCEND_API drvError_t halHdcRecvEx(HDC_SESSION session, struct drvHdcMsg *msg, int ignored,
                                       int *count, struct drvHdcRecvConfig *config);
HDC_ASCEND_API drvError_t drvHdcRecvPeek(HDC_SESSION session, int *len, int flag);
HDC_ASCEND_API drvError_t drvHdcRecvBuf(HDC_SESSION session, char *buffer, int capacity, int *len);

/* Level-triggered sets. The timeout is in milliseconds and above 0; running out is no error. */
HDC_ASCEND_API drvError_t drvHdcEpollCreate(int size, HDC_EPOLL *epoll);
HDC_ASCEND_API drvError_t drvHdcEpollCtl(HDC_EPOLL epoll, int op, void *target,
                                         struct drvHdcEvent *event);
HDC_ASCEND_API drvError_t drvHdcEpollWait(HDC_EPOLL epoll, struct drvHdcEvent *events,
                                          int max_events, int timeout, int *count);
HDC_ASCEND_API drvError_t drvHdcEpollClose(HDC_EPOLL epoll);

/* Callbacks. They run on a thread of the library, or for an own close on the closing thread. */
HDC_ASCEND_API drvError_t halHdcNotifyRegister(int service, struct HdcSessionNotify *notify);
HDC_ASCEND_API void halHdcNotifyUnregister(int service);

/* The fast path: after checking their arguments, these give NULL or DRV_ERROR_NOT_SUPPORT. */
HDC_ASCEND_API void *drvHdcMallocEx(enum drvHdcMemType type, void *addr, unsigned int align,
                                    unsigned int len, int devid, unsigned int flag);
HDC_ASCEND_API drvError_t drvHdcFreeEx(enum drvHdcMemType type, void *buffer);
HDC_ASCEND_API drvError_t drvHdcDmaMap(enum drvHdcMemType type, void *buffer, int devid);
HDC_ASCEND_API drvError_t drvHdcDmaReMap(enum drvHdcMemType type, void *buffer, int devid);
HDC_ASCEND_API drvError_t drvHdcDmaUnMap(enum drvHdcMemType type, void *buffer);
HDC_ASCEND_API drvError_t halHdcFastSend(HDC_SESSION session, struct drvHdcFastSendMsg msg,
                                         UINT64 flag, UINT32 timeout);
HDC_ASCEND_API drvError_t halHdcFastRecv(HDC_SESSION session, struct drvHdcFastRecvMsg *msg,
                                         UINT64 flag, UINT32 timeout);

/* These always give DRV_ERROR_NOT_SUPPORT. */
HDC_ASCEND_API drvError_t halHdcRegisterMem(int devid, enum drvHdcMemType type, void *buffer,
                                            unsigned int len, unsigned int flag);
HDC_ASCEND_API drvError_t halHdcUnregisterMem(enum drvHdcMemType type, void *buffer);
HDC_ASCEND_API drvError_t halHdcGetTransType(enum halHdcTransType *type);
HDC_ASCEND_API drvError_t halHdcSetTransType(enum halHdcTransType type);
HDC_ASCEND_API drvError_t halHdcWaitMemRelease(HDC_SESSION session, int timeout,
                                               struct drvHdcFastRecvMsg *msg);
HDC_ASCEND_API drvError_t halHdcWaitMemReleaseEx(HDC_SESSION session,
                                                 struct drvHdcWaitMsgInput *input,
                                                 struct drvHdcFastSendFinishMsg *msg);
HDC_ASCEND_API drvError_t halHdcClientWakeUp(HDC_CLIENT client);
HDC_ASCEND_API drvError_t halHdcServerWakeUp(HDC_SERVER server);
HDC_ASCEND_API drvError_t drvHdcGetTrustedBasePath(int peer_node, int peer_devid, char *path,
                                                   unsigned int len);
HDC_ASCEND_API drvError_t drvHdcGetTrustedBasePathV2(int peer_node, int peer_devid, char *path,
                                                     unsigned int len);
HDC_ASCEND_API drvError_t drvHdcGetTrustedBasePathEx(int mode, int peer_node, int peer_devid,
                                                     char *path, unsigned int len);
HDC_ASCEND_API drvError_t drvHdcSendFile(int peer_node, int peer_devid, const char *file,
                                         const char *dst_path,
                                         void (*progress)(struct drvHdcProgInfo *));
HDC_ASCEND_API drvError_t drvHdcSendFileV2(int peer_node, int peer_devid, const char *file,
                                           const char *dst_path,
                                           void (*progress)(struct drvHdcProgInfo *));
HDC_ASCEND_API drvError_t drvHdcSendFileEx(int mode, int peer_node, int peer_devid,
                                           const char *file, const char *dst_path,
                                           void (*progress)(struct drvHdcProgInfo *));
HDC_ASCEND_API drvError_t drvHdcSendDir(int peer_node, int peer_devid, const char *dir,
                                        const char *dst_path,
                                        void (*progress)(struct drvHdcProgInfo *));

#endif
