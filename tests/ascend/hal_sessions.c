// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Clients, servers and handles. */
#include "hal.h"

#include <hdc/hdc.h>
#include <sys/stat.h>

enum { NOBODY = 65534 };

static int blocking_connect(void *client)
{
    HDC_SESSION session;

    return drvHdcSessionConnect(0, DEVICE, client, &session);
}

TEST(creation_and_connect_check_their_arguments)
{
    HDC_CLIENT client;
    HDC_SERVER server;
    HDC_SESSION session;
    int value;

    FAILS(drvHdcClientCreate(NULL, 1, 0, 0), INVALID_VALUE);
    FAILS(drvHdcClientCreate(&client, 0, 0, 0), INVALID_VALUE);
    FAILS(drvHdcClientCreate(&client, 2454817, 0, 0), INVALID_VALUE);
    FAILS(drvHdcClientCreate(&client, 1, -1, 0), INVALID_VALUE);
    FAILS(drvHdcClientCreate(&client, 1, 128, 0), INVALID_VALUE);
    FAILS(drvHdcClientCreate(&client, 1, 0, -1), INVALID_VALUE);
    FAILS(drvHdcClientCreate(&client, 1, 0, 31), INVALID_VALUE);
    CHECK_OK(drvHdcClientCreate(&client, 2454816, 40, 30));
    FAILS(drvHdcSessionConnect(1, 0, client, &session), INVALID_VALUE);
    FAILS(drvHdcSessionConnect(0, 0, client, NULL), INVALID_VALUE);
    FAILS(drvHdcSessionConnect(0, -1, client, &session), INVALID_DEVICE);
    FAILS(drvHdcSessionConnect(0, 1124, client, &session), INVALID_DEVICE);
    FAILS(drvHdcSessionConnect(0, 1123, client, &session), REMOTE_NOT_LISTEN);
    CHECK_OK(drvHdcClientDestroy(client));

    FAILS(drvHdcServerCreate(1124, 128, &server), INVALID_DEVICE);
    FAILS(drvHdcServerCreate(-1, 0, &server), INVALID_DEVICE);
    FAILS(drvHdcServerCreate(0, 128, &server), INVALID_VALUE);
    FAILS(drvHdcServerCreate(0, 0, NULL), INVALID_VALUE);
    CHECK_OK(drvHdcServerCreate(1123, 127, &server));
    FAILS(drvHdcSessionAccept(server, NULL), INVALID_VALUE);
    FAILS(halHdcGetServerAttr(server, HDC_SERVER_ATTR_MAX, &value), INVALID_VALUE);
    CHECK_OK(halHdcGetServerAttr(server, HDC_SERVER_ATTR_DEV_ID, &value));
    CHECK_EQ(value, 1123);

    setenv("HDC_ASCEND_DIR", "/dev/null/absent", 1);
    FAILS(drvHdcServerCreate(0, 0, &server), SERVER_CREATE_FAIL);
}

TEST(stray_stale_and_mixed_handles_are_refused)
{
    const struct pair pair = pair_with(stay_silent);
    HDC_CLIENT client = make_client(SERVICE, 1);
    HDC_CLIENT stale = make_client(SERVICE, 1);
    struct drvHdcMsg *msg = make_msg(pair.session);
    HDC_SESSION session;
    int value;

    CHECK_OK(drvHdcClientDestroy(stale));
    CHECK(make_client(SERVICE, 1) != stale);
    void *const not_sessions[] = {NULL, (void *)-1, &value, stale, client, pair.server};
    for (size_t i = 0; i < sizeof not_sessions / sizeof *not_sessions; i++) {
        FAILS(drvHdcSessionClose(not_sessions[i]), INVALID_VALUE);
        FAILS(drvHdcSetSessionReference(not_sessions[i]), INVALID_VALUE);
        FAILS(halHdcGetSessionAttr(not_sessions[i], 0, &value), INVALID_VALUE);
        FAILS(halHdcRecv(not_sessions[i], msg, 0, 0, &value, 0), INVALID_VALUE);
        FAILS(drvHdcAllocMsg(not_sessions[i], &msg, 1), INVALID_VALUE);
        FAILS(drvHdcEpollClose(not_sessions[i]), INVALID_VALUE);
    }
    FAILS(drvHdcClientDestroy(stale), INVALID_VALUE);
    FAILS(drvHdcClientDestroy(pair.server), INVALID_VALUE);
    FAILS(drvHdcServerDestroy(pair.session), INVALID_VALUE);
    FAILS(drvHdcSessionAccept(client, &session), INVALID_VALUE);
    FAILS(drvHdcSessionConnect(0, DEVICE, pair.server, &session), INVALID_VALUE);

    FAILS(halHdcSessionCloseEx(pair.session, 2), INVALID_VALUE);
    CHECK_OK(drvHdcSessionClose(pair.session));
    FAILS(drvHdcSessionClose(pair.session), INVALID_VALUE);
    FAILS(drvHdcSetSessionReference(pair.session), INVALID_VALUE);
    FAILS(halHdcGetSessionAttr(pair.session, HDC_SESSION_ATTR_STATUS, &value), INVALID_VALUE);
    FAILS(halHdcRecv(pair.session, msg, 0, 0, &value, 0), SOCKET_CLOSE);
    CHECK_OK(drvHdcFreeMsg(msg));
}

TEST(a_client_counts_its_sessions_and_a_closed_one_never_names_a_newer)
{
    const pid_t server = start_echo_server(SERVICE);
    HDC_CLIENT client = make_client(SERVICE, 1);
    HDC_SESSION old = connect_one(client);

    FAILS(blocking_connect(client), OVER_LIMIT);
    CHECK_OK(drvHdcSetSessionReference(old));
    make_busy(old);
    CHECK_OK(drvHdcSessionClose(old));
    HDC_SESSION newer = connect_one(client);
    make_busy(newer);

    FAILS(blocking_send(old), SOCKET_CLOSE);
    FAILS(blocking_receive(old), SOCKET_CLOSE);
    FAILS(drvHdcSetSessionReference(old), PARA_ERROR);
    FAILS(drvHdcSessionClose(old), INVALID_VALUE);
    FAILS(halHdcGetSessionInfo(old, &(struct drvHdcSessionInfo){0}), IOCRL_FAIL);
    CHECK_EQ(attribute(old, HDC_SESSION_ATTR_STATUS), HDC_SESSION_STATUS_CLOSE);
    CHECK_EQ(attribute(old, HDC_SESSION_ATTR_DEV_ID), DEVICE);

    kill_and_reap(server);
    FAILS(drvHdcClientDestroy(client), CLIENT_BUSY);
    CHECK_OK(drvHdcSessionClose(newer));
    CHECK_OK(drvHdcClientDestroy(client));
}

TEST(a_server_has_its_name_alone_and_stays_while_it_has_sessions)
{
    const struct pair pair = pair_with(echo);
    HDC_SERVER other;
    pid_t child;

    FAILS(drvHdcServerCreate(DEVICE, SERVICE, &other), SERVER_HAS_BEEN_CREATED);
    CHECK_OK(drvHdcServerCreate(DEVICE + 1, SERVICE, &other));
    FAILS(drvHdcServerDestroy(pair.server), SERVER_BUSY);
    IN_CHILD (child)
        connect_one(make_client(SERVICE, 1));
    CHECK_OK(drvHdcSessionClose(accept_one(pair.server)));
    join_child(child);
    CHECK_OK(drvHdcSessionClose(pair.session));
    CHECK_OK(drvHdcServerDestroy(pair.server));
    FAILS(drvHdcServerDestroy(pair.server), INVALID_VALUE);
}

TEST(destroy_wakes_accepting_threads_and_frees_the_name)
{
    HDC_SERVER server = make_server(SERVICE);
    struct blocked accepts[2];
    sigset_t alarm_only;

    for (int i = 0; i < 2; i++)
        start_blocked(&accepts[i], blocking_accept, server);
    sigemptyset(&alarm_only);
    sigaddset(&alarm_only, SIGALRM);
    CHECK_OK(pthread_sigmask(SIG_BLOCK, &alarm_only, NULL));
    start_signal_storm();
    await_signals(3);
    CHECK_OK(drvHdcServerDestroy(server));
    make_server(SERVICE);
    for (int i = 0; i < 2; i++) {
        FAILS(finish_blocked(&accepts[i]), DEVICE_NOT_READY);
        CHECK(accepts[i].error_number != EINTR);
    }
    errno = EINTR;
    FAILS(blocking_accept(server), INVALID_VALUE);
    CHECK(errno != EINTR);
}

TEST(a_forced_module_must_be_there)
{
    const bool present = access("/dev/hdc", R_OK | W_OK) == 0;
    HDC_SERVER server;

    setenv("HDC_BACKEND", "kmod", 1);
    CHECK_EQ(drvHdcServerCreate(0, 0, &server),
             present ? DRV_ERROR_NONE : DRV_ERROR_INVALID_HANDLE);
}

TEST(a_connect_waits_for_the_accept_and_fails_once_the_server_goes)
{
    HDC_SERVER server = make_server(SERVICE);
    HDC_CLIENT client = make_client(SERVICE, 1);
    struct blocked connect;

    start_blocked(&connect, blocking_connect, client);
    FAILS(drvHdcClientDestroy(client), CLIENT_BUSY);
    CHECK_OK(drvHdcServerDestroy(server));
    FAILS(finish_blocked(&connect), REMOTE_NOT_LISTEN);
    CHECK_OK(drvHdcClientDestroy(client));
}

TEST(accept_takes_the_oldest_request_and_skips_those_that_gave_up)
{
    HDC_SERVER server = make_server(SERVICE);
    HDC_CLIENT impatient;
    pid_t children[3];

    CHECK_OK(drvHdcClientCreate(&impatient, 1, SERVICE, 1));
    for (int i = 0; i < 3; i++) {
        IN_CHILD (children[i]) {
            HDC_CLIENT client = make_client(SERVICE, 1);
            reach_step(i + 1);
            stay_silent(connect_one(client));
        }
        await_step(i + 1);
        await_asleep(children[i]);
    }
    kill_and_reap(children[0]);

    start_signal_storm();
    const int64_t start = now_ms();
    FAILS(blocking_connect(impatient), WAIT_TIMEOUT);
    CHECK(now_ms() - start >= 1000);
    for (int i = 1; i < 3; i++)
        CHECK_EQ(attribute(accept_one(server), HDC_SESSION_ATTR_PEER_CREATE_PID), children[i]);
}

static void expect_listener(HDC_CLIENT client, int device, pid_t asked, pid_t found)
{
    HDC_SESSION session;

    CHECK_OK(halHdcSessionConnectEx(0, device, asked, client, &session));
    CHECK_EQ(attribute(session, HDC_SESSION_ATTR_PEER_CREATE_PID), found);
    CHECK_OK(drvHdcSessionClose(session));
}

TEST(log_dump_and_profiling_have_a_listener_in_each_process)
{
    const int services[] = {HDC_SERVICE_TYPE_LOG, HDC_SERVICE_TYPE_DUMP,
                            HDC_SERVICE_TYPE_PROFILING};
    HDC_SESSION session;
    HDC_SERVER server;

    for (int i = 0; i < 3; i++) {
        HDC_CLIENT client = make_client(services[i], 1);
        const pid_t first = start_echo_server(services[i]);
        const pid_t second = start_echo_server(services[i]);

        expect_listener(client, DEVICE, first, first);
        expect_listener(client, DEVICE, second, second);
        FAILS(halHdcSessionConnectEx(0, DEVICE, getpid(), client, &session), REMOTE_NOT_LISTEN);
        FAILS(blocking_connect(client), REMOTE_NOT_LISTEN);
        kill_and_reap(first);
        expect_listener(client, DEVICE, -1, second);
        make_server(services[i]);
        FAILS(drvHdcServerCreate(DEVICE, services[i], &server), SERVER_HAS_BEEN_CREATED);
    }
    expect_listener(make_client(SERVICE, 1), DEVICE, 1, start_echo_server(SERVICE));
}

TEST(a_65th_listening_process_is_refused)
{
    hdc_listener *others[64];
    HDC_SERVER server;
    char name[HDC_NAME_MAX];

    for (int i = 0; i < 64; i++) {
        snprintf(name, sizeof name, "%s/ascend.0.5.%d", getenv("HDC_ASCEND_DIR"), getpid() + 1 + i);
        CHECK_OK(hdc_listen(name, NULL, &others[i]));
    }
    FAILS(drvHdcServerCreate(0, HDC_SERVICE_TYPE_LOG, &server), SERVER_CREATE_FAIL);
    hdc_listener_close(others[0]);
    CHECK_OK(drvHdcServerCreate(0, HDC_SERVICE_TYPE_LOG, &server));
    for (int i = 1; i < 64; i++)
        hdc_listener_close(others[i]);
}

TEST(without_a_directory_names_are_private_and_still_found)
{
    const int device = 100 + getpid() % 1000;
    HDC_SERVER server;
    pid_t child;

    unsetenv("HDC_ASCEND_DIR");
    IN_CHILD (child) {
        CHECK_OK(drvHdcServerCreate(device, HDC_SERVICE_TYPE_LOG, &server));
        reach_step(1);
        echo(accept_one(server));
    }
    await_step(1);
    expect_listener(make_client(HDC_SERVICE_TYPE_LOG, 1), device, -1, child);
    join_child(child);
}

TEST(other_users_connect_if_they_may_write_the_directory)
{
    HDC_CLIENT client = make_client(SERVICE, 1);
    pid_t child;

    if (geteuid() != 0)
        skip_test("it needs root");
    umask(022);
    CHECK_OK(chmod(getenv("HDC_ASCEND_DIR"), 0755));
    HDC_SERVER server = make_server(SERVICE);
    IN_CHILD (child) {
        CHECK_OK(setuid(NOBODY));
        FAILS(blocking_connect(client), SOCKET_CONNECT);
    }
    join_child(child);
    CHECK_OK(drvHdcServerDestroy(server));

    CHECK_OK(chmod(getenv("HDC_ASCEND_DIR"), 01777));
    server = make_server(SERVICE);
    IN_CHILD (child) {
        CHECK_OK(setuid(NOBODY));
        HDC_SESSION session = connect_one(client);
        CHECK_EQ(attribute(session, HDC_SESSION_ATTR_UID), 0);
        close_at_step_1(session);
    }
    CHECK_EQ(attribute(accept_one(server), HDC_SESSION_ATTR_UID), 0);
    reach_step(1);
    join_child(child);
}

TEST(a_forked_child_cannot_use_or_harm_inherited_sessions)
{
    const struct pair pair = pair_with(echo);
    pid_t child;

    make_busy(pair.session);
    start_echo_server(HDC_SERVICE_TYPE_DMP);
    IN_CHILD (child) {
        make_busy(connect_one(make_client(HDC_SERVICE_TYPE_DMP, 1)));
        FAILS(drvHdcSetSessionReference(pair.session), NOT_SUPPORT);
        FAILS(halHdcGetSessionInfo(pair.session, &(struct drvHdcSessionInfo){0}),
              OPER_NOT_PERMITTED);
        FAILS(blocking_send(pair.session), OPER_NOT_PERMITTED);
        FAILS(blocking_receive(pair.session), OPER_NOT_PERMITTED);
        FAILS(blocking_accept(pair.server), SOCKET_ACCEPT);
        CHECK_OK(drvHdcSessionClose(pair.session));
        CHECK_OK(drvHdcServerDestroy(pair.server));
    }
    join_child(child);
    make_busy(pair.session);
}

TEST(a_session_for_each_request_leaves_nothing_behind)
{
    HDC_CLIENT client = make_client(HDC_SERVICE_TYPE_DMP, 96);

    start_echo_server(HDC_SERVICE_TYPE_DMP);
    const int descriptors = open_descriptors();
    for (int i = 0; i < 20; i++) {
        HDC_SESSION session = connect_one(client);
        send_text(session, "request");
        expect_text(session, "request");
        CHECK_OK(drvHdcSessionClose(session));
    }
    CHECK_EQ(open_descriptors(), descriptors);
}

TEST(a_close_over_the_threshold_is_logged)
{
    setenv("ASCEND_HDC_CLOSE_PERF_STANDER", "1", 1);
    capture_stderr();
    CHECK_OK(drvHdcSessionClose(pair_with(stay_silent).session));
    CHECK(strstr(captured_stderr(), "slow close"));
}

/* ASan cannot follow a cancellation, and UBSan needs descriptors to check an object's type. */
#ifndef __SANITIZE_ADDRESS__
TEST(a_cancelled_accept_does_not_hold_up_the_destroy)
{
    HDC_SERVER server = make_server(SERVICE);
    struct blocked accept;

    start_blocked(&accept, blocking_accept, server);
    CHECK_OK(pthread_cancel(accept.thread));
    finish_blocked(&accept);
    CHECK(!accept.done);
    CHECK_OK(drvHdcServerDestroy(server));
}

TEST(running_out_of_descriptors_is_an_error_that_passes)
{
    HDC_SERVER server = make_server(SERVICE);
    HDC_CLIENT client = make_client(SERVICE, 1);
    HDC_EPOLL epoll;
    pid_t child;

    IN_CHILD (child) {
        FAILS(blocking_connect(client), REMOTE_NO_SESSION);
        reach_step(1);
        connect_one(client);
    }
    await_asleep(child);
    limit_descriptors(1);
    FAILS(blocking_accept(server), SOCKET_ACCEPT);
    limit_descriptors(0);
    FAILS(blocking_connect(client), REMOTE_NO_SESSION);
    FAILS(drvHdcEpollCreate(1, &epoll), SOCKET_CREATE);
    limit_descriptors(-1);
    await_step(1);
    accept_one(server);
    join_child(child);
}
#endif

static HDC_SESSION session_to_close;

static void close_at_exit(void)
{
    CHECK_OK(drvHdcSessionClose(session_to_close));
    _exit(0);
}

static void exit_at_once(int signal)
{
    (void)signal;
    exit(0);
}

static void send_until_a_signal_exits(HDC_SESSION session)
{
    static const char data[20000];
    struct drvHdcMsg *msg = make_msg(session);

    CHECK_OK(drvHdcAddMsgBuffer(msg, (char *)data, sizeof data));
    for (int calls = 0; calls < BUSY_SESSION_CALLS; calls++)
        halHdcSend(session, msg, HDC_FLAG_NOWAIT, 0);
    session_to_close = session;
    atexit(close_at_exit);
    signal(SIGALRM, exit_at_once);
    ualarm(200, 0);
    for (;;)
        halHdcSend(session, msg, HDC_FLAG_NOWAIT, 0);
}

TEST(a_signal_handler_may_exit_in_the_middle_of_a_send)
{
    for (int round = 0; round < 10; round++) {
        const struct pair pair = pair_with(send_until_a_signal_exits);

        join_child(pair.peer);
        CHECK_OK(drvHdcSessionClose(pair.session));
        CHECK_OK(drvHdcServerDestroy(pair.server));
    }
}
