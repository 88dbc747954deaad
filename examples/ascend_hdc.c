// SPDX-License-Identifier: GPL-2.0 OR MIT
/* A "device" process serves one request from a "host" process through the Ascend HDC calls. */
#include <ascend_hal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define CHECK(call) check(call, #call)

enum { SERVICE = HDC_SERVICE_TYPE_USER_START };

static void check(drvError_t result, const char *call)
{
    if (result != DRV_ERROR_NONE) {
        fprintf(stderr, "ascend_hdc: %s failed with %d\n", call, result);
        exit(EXIT_FAILURE);
    }
}

static int host(int device)
{
    HDC_CLIENT client;
    HDC_SESSION session;
    struct drvHdcMsg *msg;
    char request[] = "hello";
    char *reply;
    int count;
    int len;

    CHECK(drvHdcClientCreate(&client, 1, SERVICE, 0));
    CHECK(drvHdcSessionConnect(0, device, client, &session));
    CHECK(drvHdcAllocMsg(session, &msg, 1));
    CHECK(drvHdcAddMsgBuffer(msg, request, sizeof request));
    CHECK(halHdcSend(session, msg, 0, 0));
    CHECK(drvHdcReuseMsg(msg));
    CHECK(halHdcRecv(session, msg, 0, 0, &count, 0));
    CHECK(drvHdcGetMsgBuffer(msg, 0, &reply, &len));

    printf("the device says: %.*s\n", len, reply);
    const int right = len == sizeof request && memcmp(reply, request, sizeof request) == 0;
    CHECK(drvHdcFreeMsg(msg));
    CHECK(drvHdcSessionClose(session));
    CHECK(drvHdcClientDestroy(client));
    return right ? EXIT_SUCCESS : EXIT_FAILURE;
}

int main(void)
{
    /* Any id from 0 to 1123 will do. This one keeps two runs out of each other's way. */
    const int device = getpid() % 1124;
    HDC_SERVER server;
    HDC_SESSION session;
    struct drvHdcMsg *msg;
    int count;
    int status;

    CHECK(drvHdcServerCreate(device, SERVICE, &server));
    if (fork() == 0)
        return host(device);

    CHECK(drvHdcSessionAccept(server, &session));
    CHECK(drvHdcAllocMsg(session, &msg, 1));
    CHECK(halHdcRecv(session, msg, 0, 0, &count, 0));
    CHECK(halHdcSend(session, msg, 0, 0));
    CHECK(drvHdcFreeMsg(msg));
    CHECK(drvHdcSessionClose(session));
    CHECK(drvHdcServerDestroy(server));

    return wait(&status) > 0 && status == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
