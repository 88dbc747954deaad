// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Epoll sets and callbacks. */
#include "hal.h"

enum { ADD = HDC_EPOLL_CTL_ADD, DEL = HDC_EPOLL_CTL_DEL };

static HDC_EPOLL make_epoll(void)
{
    HDC_EPOLL epoll;

    CHECK_OK(drvHdcEpollCreate(128, &epoll));
    return epoll;
}

static drvError_t control(HDC_EPOLL epoll, int op, void *target, unsigned events)
{
    return drvHdcEpollCtl(epoll, op, target, &(struct drvHdcEvent){events, (uintptr_t)target});
}

static void expect_event(HDC_EPOLL epoll, void *target, unsigned expected)
{
    struct drvHdcEvent events[2];
    int count;

    CHECK_OK(drvHdcEpollWait(epoll, events, 2, LONG_MS, &count));
    CHECK_EQ(count, 1);
    CHECK_EQ(events[0].events, expected);
    CHECK_EQ(events[0].data, target);
}

static void expect_silence(HDC_EPOLL epoll)
{
    struct drvHdcEvent event;
    int count = -1;

    CHECK_OK(drvHdcEpollWait(epoll, &event, 1, 5, &count));
    CHECK_EQ(count, 0);
}

/* Gives the events, or the error negated. */
static int blocking_wait(void *epoll)
{
    struct drvHdcEvent event = {0};
    int count;
    const drvError_t result = drvHdcEpollWait(epoll, &event, 1, LONG_MS, &count);

    return result ? -(int)result : (int)event.events;
}

TEST(epoll_checks_its_arguments)
{
    const struct pair pair = pair_with(stay_silent);
    struct drvHdcEvent events[129];
    HDC_EPOLL epoll;
    int count;

    FAILS(drvHdcEpollCreate(0, &epoll), INVALID_VALUE);
    FAILS(drvHdcEpollCreate(1025, &epoll), INVALID_VALUE);
    FAILS(drvHdcEpollCreate(1, NULL), INVALID_VALUE);
    epoll = make_epoll();
    FAILS(control(epoll, 2, pair.session, HDC_EPOLL_DATA_IN), INVALID_VALUE);
    FAILS(control(epoll, ADD, pair.session, 0), INVALID_VALUE);
    FAILS(control(epoll, ADD, pair.session, 0x10), INVALID_VALUE);
    FAILS(control(epoll, ADD, pair.session, HDC_EPOLL_CONN_IN), INVALID_VALUE);
    FAILS(control(epoll, ADD, pair.server, HDC_EPOLL_DATA_IN), INVALID_VALUE);
    FAILS(control(epoll, ADD, pair.server, HDC_EPOLL_CONN_IN | HDC_EPOLL_DATA_IN), INVALID_VALUE);
    FAILS(control(epoll, ADD, NULL, HDC_EPOLL_DATA_IN), INVALID_VALUE);
    FAILS(drvHdcEpollCtl(epoll, DEL, pair.session, NULL), INVALID_VALUE);
    FAILS(drvHdcEpollWait(epoll, events, 1, 0, &count), INVALID_VALUE);
    FAILS(drvHdcEpollWait(epoll, events, 1, -1, &count), INVALID_VALUE);
    FAILS(drvHdcEpollWait(epoll, events, 0, 1, &count), INVALID_VALUE);
    FAILS(drvHdcEpollWait(epoll, events, 129, 1, &count), INVALID_VALUE);
    FAILS(drvHdcEpollWait(epoll, NULL, 1, 1, &count), INVALID_VALUE);
    CHECK_OK(drvHdcEpollClose(epoll));
    FAILS(drvHdcEpollClose(epoll), INVALID_VALUE);
    FAILS(drvHdcEpollWait(epoll, events, 1, 1, &count), INVALID_VALUE);
}

TEST(an_epoll_wait_keeps_its_deadline_through_signals)
{
    struct drvHdcEvent event;
    int count = -1;

    start_signal_storm();
    const int64_t start = now_ms();
    CHECK_OK(drvHdcEpollWait(make_epoll(), &event, 1, 40, &count));
    CHECK(count == 0 && errno != EINTR && now_ms() - start >= 40);
}

TEST(conn_in_holds_while_a_request_waits)
{
    HDC_SERVER server = make_server(SERVICE);
    HDC_EPOLL epoll = make_epoll();
    pid_t child;

    FAILS(control(epoll, DEL, server, HDC_EPOLL_CONN_IN), FILE_OPS);
    CHECK_OK(control(epoll, ADD, server, HDC_EPOLL_CONN_IN));
    FAILS(control(epoll, ADD, server, HDC_EPOLL_CONN_IN), FILE_OPS);
    for (int gives_up = 0; gives_up < 2; gives_up++) {
        expect_silence(epoll);
        IN_CHILD (child)
            connect_one(make_client(SERVICE, 1));
        expect_event(epoll, server, HDC_EPOLL_CONN_IN);
        expect_event(epoll, server, HDC_EPOLL_CONN_IN);
        if (gives_up)
            kill_and_reap(child);
        else
            CHECK_OK(drvHdcSessionClose(accept_one(server)));
    }
    expect_silence(epoll);
    CHECK_OK(drvHdcServerDestroy(server));
    expect_silence(epoll);
}

TEST(data_in_holds_while_a_message_is_unread)
{
    const struct pair pair = pair_with(echo);
    HDC_EPOLL epoll = make_epoll();

    CHECK_OK(control(epoll, DEL, pair.session, HDC_EPOLL_DATA_IN));
    CHECK_OK(control(epoll, ADD, pair.session, HDC_EPOLL_DATA_IN | HDC_EPOLL_FAST_DATA_IN));
    CHECK_OK(control(epoll, ADD, pair.session, HDC_EPOLL_SESSION_CLOSE));
    expect_silence(epoll);
    for (int i = 0; i < BUSY_SESSION_CALLS / 2; i++) {
        send_text(pair.session, "ping");
        expect_event(epoll, pair.session, HDC_EPOLL_DATA_IN);
        expect_event(epoll, pair.session, HDC_EPOLL_DATA_IN);
        expect_text(pair.session, "ping");
    }
    expect_silence(epoll);

    CHECK_OK(control(epoll, DEL, pair.session, HDC_EPOLL_DATA_IN));
    send_text(pair.session, "after the DEL");
    CHECK_OK(drvHdcRecvPeek(pair.session, &(int){0}, 0));
    expect_silence(epoll);
    CHECK_OK(control(epoll, ADD, pair.session, HDC_EPOLL_DATA_IN));
    expect_event(epoll, pair.session, HDC_EPOLL_DATA_IN);

    CHECK_OK(drvHdcSessionClose(pair.session));
    expect_silence(epoll);
    CHECK_OK(control(epoll, DEL, pair.session, HDC_EPOLL_DATA_IN));
    FAILS(control(epoll, ADD, pair.session, HDC_EPOLL_DATA_IN), SOCKET_CLOSE);
}

TEST(what_happened_before_the_add_is_reported_and_the_close_whatever_the_mask)
{
    const struct pair pair = pair_with(send_two_and_close);
    HDC_EPOLL epoll = make_epoll();

    join_child(pair.peer);
    CHECK_OK(control(epoll, ADD, pair.session, HDC_EPOLL_DATA_IN));
    for (int i = 0; i < 2; i++) {
        expect_event(epoll, pair.session, HDC_EPOLL_DATA_IN);
        CHECK_OK(blocking_receive(pair.session));
    }
    expect_event(epoll, pair.session, HDC_EPOLL_SESSION_CLOSE);
    expect_event(epoll, pair.session, HDC_EPOLL_SESSION_CLOSE);
    CHECK_OK(control(epoll, DEL, pair.session, HDC_EPOLL_DATA_IN));
    expect_silence(epoll);
}

TEST(the_close_event_comes_once_another_thread_has_emptied_the_queue)
{
    const struct pair pair = pair_with(echo);
    HDC_EPOLL epoll = make_epoll();
    struct blocked waits[2];

    CHECK_OK(control(epoll, ADD, pair.session, HDC_EPOLL_SESSION_CLOSE));
    send_text(pair.session, "unread");
    CHECK_OK(drvHdcRecvPeek(pair.session, &(int){0}, 0));
    for (int i = 0; i < 2; i++)
        start_blocked(&waits[i], blocking_wait, epoll);
    kill_and_reap(pair.peer);
    expect_silence(epoll);
    expect_text(pair.session, "unread");
    for (int i = 0; i < 2; i++)
        CHECK_EQ(finish_blocked(&waits[i]), HDC_EPOLL_SESSION_CLOSE);
}

TEST(closing_a_set_wakes_its_threads_and_frees_its_targets)
{
    const struct pair pair = pair_with(stay_silent);
    HDC_EPOLL epoll = make_epoll();
    struct blocked waits[2];

    CHECK_OK(control(epoll, ADD, pair.session, HDC_EPOLL_DATA_IN));
    for (int i = 0; i < 2; i++)
        start_blocked(&waits[i], blocking_wait, epoll);
    CHECK_OK(drvHdcEpollClose(epoll));
    for (int i = 0; i < 2; i++)
        FAILS(-finish_blocked(&waits[i]), EPOLL_CLOSE);

    epoll = make_epoll();
    CHECK_OK(control(epoll, ADD, pair.session, HDC_EPOLL_DATA_IN));
    start_blocked(&waits[0], blocking_wait, epoll);
    kill_and_reap(pair.peer);
    CHECK_EQ(finish_blocked(&waits[0]), HDC_EPOLL_SESSION_CLOSE);
}

TEST(ready_sessions_take_turns_even_past_the_size_of_the_set)
{
    enum { SESSIONS = 64 };
    HDC_SERVER server = make_server(SERVICE);
    HDC_SESSION sessions[SESSIONS];
    struct drvHdcEvent event;
    uint64_t seen = 0;
    HDC_EPOLL epoll;
    pid_t child;
    int count;

    IN_CHILD (child) {
        HDC_CLIENT client = make_client(SERVICE, SESSIONS);
        for (int i = 0; i < SESSIONS; i++)
            send_text(connect_one(client), "hello");
    }
    CHECK_OK(drvHdcEpollCreate(1, &epoll));
    for (int i = 0; i < SESSIONS; i++) {
        sessions[i] = accept_one(server);
        CHECK_OK(
            drvHdcEpollCtl(epoll, ADD, sessions[i], &(struct drvHdcEvent){HDC_EPOLL_DATA_IN, i}));
    }
    join_child(child);
    for (int i = 0; i < SESSIONS; i++) {
        CHECK_OK(drvHdcEpollWait(epoll, &event, 1, LONG_MS, &count));
        seen |= UINT64_C(1) << event.data;
    }
    CHECK_EQ(seen, UINT64_MAX);
}

static struct {
    _Atomic int connects, messages, closes;
    _Atomic pid_t peer, thread;
    _Atomic(void *) handle;
} heard;

static void note_caller(int device, int vfid, int local_pid)
{
    CHECK(device == DEVICE && vfid == 0 && local_pid == getpid());
    heard.thread = gettid();
}

static int on_connect(int device, int vfid, int peer_pid, int local_pid)
{
    note_caller(device, vfid, local_pid);
    heard.peer = peer_pid;
    return ++heard.connects;
}

static int on_close(int device, int vfid, int peer_pid, int local_pid)
{
    note_caller(device, vfid, local_pid);
    heard.peer = peer_pid;
    return ++heard.closes;
}

static int on_message(int device, int vfid, int local_pid)
{
    note_caller(device, vfid, local_pid);
    return ++heard.messages;
}

TEST(a_service_is_registered_once_in_each_process)
{
    struct HdcSessionNotify notify = {0};
    pid_t child;

    halHdcNotifyUnregister(SERVICE);
    FAILS(halHdcNotifyRegister(128, &notify), INVALID_VALUE);
    FAILS(halHdcNotifyRegister(SERVICE, NULL), INVALID_VALUE);
    CHECK_OK(halHdcNotifyRegister(SERVICE, &notify));
    FAILS(halHdcNotifyRegister(SERVICE, &notify), INVALID_VALUE);
    IN_CHILD (child)
        CHECK_OK(halHdcNotifyRegister(SERVICE, &notify));
    join_child(child);
    CHECK_OK(drvHdcSessionClose(pair_with(stay_silent).session));
    halHdcNotifyUnregister(-1);
    halHdcNotifyUnregister(SERVICE);
    CHECK_OK(halHdcNotifyRegister(SERVICE, &notify));
}

TEST(callbacks_tell_of_each_event_once_on_a_library_thread)
{
    CHECK_OK(halHdcNotifyRegister(SERVICE,
                                  &(struct HdcSessionNotify){on_connect, on_close, on_message}));
    const struct pair pair = pair_with(echo);
    CHECK(heard.connects == 1 && heard.peer == pair.peer && heard.thread != gettid());

    for (int unread = 1; unread <= 3; unread++) {
        send_text(pair.session, "unread");
        AWAIT(heard.messages == unread);
    }
    for (int i = 0; i < 3; i++)
        CHECK_OK(receive_any(pair.session, HDC_FLAG_NOWAIT, 0));
    make_busy(pair.session);
    for (int i = 0; i < 20; i++) {
        send_text(pair.session, "taken at once");
        expect_text(pair.session, "taken at once");
        AWAIT(heard.messages == 3 + BUSY_SESSION_CALLS / 2 + i + 1);
    }

    heard.peer = 0;
    kill_and_reap(pair.peer);
    AWAIT(heard.closes == 1);
    CHECK_OK(drvHdcSessionClose(pair.session));
    halHdcNotifyUnregister(SERVICE);
    CHECK(heard.connects == 1 && heard.closes == 1 && heard.peer == pair.peer);
    CHECK_EQ(heard.messages, 23 + BUSY_SESSION_CALLS / 2);
}

TEST(an_own_close_calls_back_on_the_closing_thread)
{
    const struct pair pair = pair_with(stay_silent);

    CHECK_OK(halHdcNotifyRegister(SERVICE, &(struct HdcSessionNotify){.close_notify = on_close}));
    CHECK_OK(drvHdcSessionClose(pair.session));
    CHECK(heard.closes == 1 && heard.thread == gettid());
}

TEST(the_close_callback_waits_for_the_last_message)
{
    const struct pair pair = pair_with(send_two_and_close);

    join_child(pair.peer);
    CHECK_OK(halHdcNotifyRegister(SERVICE, &(struct HdcSessionNotify){NULL, on_close, on_message}));
    AWAIT(heard.messages == 2);
    expect_text(pair.session, "first");
    CHECK_EQ(heard.closes, 0);
    expect_text(pair.session, "second");
    AWAIT(heard.closes == 1);
}

static int receive_and_close(int device, int vfid, int local_pid)
{
    expect_text(heard.handle, "first");
    CHECK_OK(drvHdcSessionClose(heard.handle));
    return on_message(device, vfid, local_pid);
}

static int accept_and_register_again(int device, int vfid, int peer_pid, int local_pid)
{
    heard.handle = accept_one(heard.handle);
    halHdcNotifyUnregister(SERVICE);
    CHECK_OK(halHdcNotifyRegister(SERVICE,
                                  &(struct HdcSessionNotify){NULL, on_close, receive_and_close}));
    return on_connect(device, vfid, peer_pid, local_pid);
}

TEST(the_callback_thread_may_make_any_call)
{
    pid_t child;

    heard.handle = make_server(SERVICE);
    IN_CHILD (child) {
        HDC_SESSION session = connect_one(make_client(SERVICE, 1));
        send_text(session, "first");
        FAILS(blocking_receive(session), SOCKET_CLOSE);
    }
    CHECK_OK(halHdcNotifyRegister(
        SERVICE, &(struct HdcSessionNotify){.connect_notify = accept_and_register_again}));
    join_child(child);
    AWAIT(heard.messages == 1);
    CHECK(heard.connects == 1 && heard.closes == 1);
}

static int linger(int device, int vfid, int local_pid)
{
    reach_step(1);
    await_step(2);
    return on_message(device, vfid, local_pid);
}

static int blocking_unregister(void *unused)
{
    (void)unused;
    halHdcNotifyUnregister(SERVICE);
    return heard.messages;
}

TEST(unregister_waits_for_the_callback_thread)
{
    const struct pair pair = pair_with(send_two_and_close);
    struct blocked unregister;

    CHECK_OK(halHdcNotifyRegister(SERVICE, &(struct HdcSessionNotify){.data_in_notify = linger}));
    await_step(1);
    start_blocked(&unregister, blocking_unregister, NULL);
    reach_step(2);
    CHECK_EQ(finish_blocked(&unregister), 1);
    join_child(pair.peer);
}
