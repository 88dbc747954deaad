/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef HDC_TESTS_ASCEND_HAL_H
#define HDC_TESTS_ASCEND_HAL_H

#include "fixture.h"

#include <driver/ascend_hal.h>

enum {
    DEVICE = 3,
    SERVICE = HDC_SERVICE_TYPE_TEST,
    MAX_SEGMENT = 524288,
    BUSY_SESSION_CALLS = 200, /* enough for the library to switch to its quickest path */
    LONG_MS = 40000
};

#define FAILS(call, code) CHECK_EQ(call, DRV_ERROR_##code)

/* The accepting end of a session with a child. */
struct pair {
    HDC_SERVER server;
    HDC_SESSION session;
    pid_t peer;
};

HDC_SERVER make_server(int service);
HDC_CLIENT make_client(int service, int max_sessions);
HDC_SESSION accept_one(HDC_SERVER server);
HDC_SESSION connect_one(HDC_CLIENT client);

/* The child connects, runs `peer` and exits. */
struct pair pair_with(void (*peer)(HDC_SESSION));

/* A child that listens by the time this returns, and echoes on each session in turn. */
pid_t start_echo_server(int service);

/* Peers */
void stay_silent(HDC_SESSION session);
void echo(HDC_SESSION session);
void close_at_step_1(HDC_SESSION session);
void send_two_and_close(HDC_SESSION session);

struct drvHdcMsg *make_msg(HDC_SESSION session);
drvError_t send_bytes(HDC_SESSION session, const void *data, int len, UINT64 flag, UINT32 timeout);
void send_text(HDC_SESSION session, const char *text);
void expect_text(HDC_SESSION session, const char *text);
drvError_t receive_any(HDC_SESSION session, UINT64 flag, UINT32 timeout);
void make_busy(HDC_SESSION echoed);
int fill_queue(HDC_SESSION session);
int attribute(HDC_SESSION session, int attr);

/* For start_blocked() */
int blocking_receive(void *session);
int blocking_send(void *session);
int blocking_accept(void *server);

#endif
