// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "hal.h"

static char filler[4096];

HDC_SERVER make_server(int service)
{
    HDC_SERVER server;

    CHECK_OK(drvHdcServerCreate(DEVICE, service, &server));
    return server;
}

HDC_CLIENT make_client(int service, int max_sessions)
{
    HDC_CLIENT client;

    CHECK_OK(drvHdcClientCreate(&client, max_sessions, service, 0));
    return client;
}

HDC_SESSION accept_one(HDC_SERVER server)
{
    HDC_SESSION session;

    CHECK_OK(drvHdcSessionAccept(server, &session));
    CHECK_OK(drvHdcSetSessionReference(session));
    return session;
}

HDC_SESSION connect_one(HDC_CLIENT client)
{
    HDC_SESSION session;

    CHECK_OK(drvHdcSessionConnect(0, DEVICE, client, &session));
    CHECK_OK(drvHdcSetSessionReference(session));
    return session;
}

struct pair pair_with(void (*peer)(HDC_SESSION))
{
    struct pair pair = {.server = make_server(SERVICE)};

    IN_CHILD (pair.peer)
        peer(connect_one(make_client(SERVICE, 1)));
    pair.session = accept_one(pair.server);
    return pair;
}

pid_t start_echo_server(int service)
{
    int listening[2];
    pid_t pid;

    CHECK_OK(pipe(listening));
    IN_CHILD (pid) {
        HDC_SERVER server = make_server(service);
        CHECK_EQ(write(listening[1], "", 1), 1);
        for (;;)
            echo(accept_one(server));
    }
    CHECK_EQ(read(listening[0], filler, 1), 1);
    close(listening[0]);
    close(listening[1]);
    return pid;
}

void stay_silent(HDC_SESSION session)
{
    (void)session;
    pause();
}

void echo(HDC_SESSION session)
{
    struct drvHdcMsg *msg = make_msg(session);
    int count;

    while (halHdcRecv(session, msg, 0, 0, &count, 0) == 0 && halHdcSend(session, msg, 0, 0) == 0)
        CHECK_OK(drvHdcReuseMsg(msg));
    CHECK_OK(drvHdcFreeMsg(msg));
    CHECK_OK(drvHdcSessionClose(session));
}

void close_at_step_1(HDC_SESSION session)
{
    await_step(1);
    CHECK_OK(drvHdcSessionClose(session));
}

void send_two_and_close(HDC_SESSION session)
{
    send_text(session, "first");
    send_text(session, "second");
    CHECK_OK(drvHdcSessionClose(session));
}

struct drvHdcMsg *make_msg(HDC_SESSION session)
{
    struct drvHdcMsg *msg;

    CHECK_OK(drvHdcAllocMsg(session, &msg, 1));
    return msg;
}

drvError_t send_bytes(HDC_SESSION session, const void *data, int len, UINT64 flag, UINT32 timeout)
{
    struct drvHdcMsg *msg = make_msg(session);

    CHECK_OK(drvHdcAddMsgBuffer(msg, (char *)data, len));
    const drvError_t result = halHdcSend(session, msg, flag, timeout);
    CHECK_OK(drvHdcFreeMsg(msg));
    return result;
}

void send_text(HDC_SESSION session, const char *text)
{
    CHECK_OK(send_bytes(session, text, (int)strlen(text), 0, 0));
}

void expect_text(HDC_SESSION session, const char *text)
{
    struct drvHdcMsg *msg = make_msg(session);
    char *buffer;
    int count = 0;
    int len;

    CHECK_OK(halHdcRecv(session, msg, 0, 0, &count, 0));
    CHECK_EQ(count, 1);
    CHECK_OK(drvHdcGetMsgBuffer(msg, 0, &buffer, &len));
    CHECK_EQ(len, strlen(text));
    CHECK_OK(memcmp(buffer, text, len));
    CHECK_OK(drvHdcFreeMsg(msg));
}

drvError_t receive_any(HDC_SESSION session, UINT64 flag, UINT32 timeout)
{
    struct drvHdcMsg *msg = make_msg(session);
    int count;
    const drvError_t result = halHdcRecv(session, msg, 0, flag, &count, timeout);

    CHECK_EQ(msg->bufList[0].pBuf != NULL, result == DRV_ERROR_NONE);
    CHECK_OK(drvHdcFreeMsg(msg));
    return result;
}

void make_busy(HDC_SESSION echoed)
{
    for (int i = 0; i < BUSY_SESSION_CALLS / 2; i++)
        send_text(echoed, "busy");
    for (int i = 0; i < BUSY_SESSION_CALLS / 2; i++)
        expect_text(echoed, "busy");
}

int fill_queue(HDC_SESSION session)
{
    drvError_t result;
    int sent = 0;

    while ((result = send_bytes(session, filler, sizeof filler, HDC_FLAG_NOWAIT, 0)) == 0)
        sent++;
    FAILS(result, NON_BLOCK);
    return sent;
}

int attribute(HDC_SESSION session, int attr)
{
    int value = -1;

    CHECK_OK(halHdcGetSessionAttr(session, attr, &value));
    return value;
}

int blocking_receive(void *session)
{
    return receive_any(session, 0, 0);
}

int blocking_send(void *session)
{
    return send_bytes(session, filler, sizeof filler, 0, 0);
}

int blocking_accept(void *server)
{
    HDC_SESSION session;

    return drvHdcSessionAccept(server, &session);
}
