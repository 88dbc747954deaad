// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Descriptors, sends, receives and the ways that a session ends. */
#include "hal.h"

#include <sys/resource.h>

static char payload[MAX_SEGMENT + 1];

TEST(a_descriptor_has_one_slot)
{
    const struct pair pair = pair_with(echo);
    struct drvHdcMsg *msg;
    char *buffer = payload;
    int len = 1;

    FAILS(drvHdcAllocMsg(pair.session, &msg, 0), INVALID_VALUE);
    FAILS(drvHdcAllocMsg(pair.session, &msg, 2), INVALID_VALUE);
    FAILS(drvHdcAllocMsg(pair.session, NULL, 1), INVALID_VALUE);
    msg = make_msg(pair.session);
    CHECK_OK(drvHdcGetMsgBuffer(msg, 0, &buffer, &len));
    CHECK(msg->count == 1 && !buffer && len == 0);
    CHECK_OK(drvHdcReuseMsg(msg));
    FAILS(halHdcSend(pair.session, msg, 0, 0), INVALID_VALUE);
    FAILS(halHdcSend(pair.session, NULL, 0, 0), INVALID_VALUE);
    FAILS(halHdcRecv(pair.session, msg, 0, 0, NULL, 0), INVALID_VALUE);
    FAILS(drvHdcAddMsgBuffer(msg, payload, 0), INVALID_VALUE);
    FAILS(drvHdcAddMsgBuffer(msg, NULL, 1), INVALID_VALUE);

    CHECK_OK(drvHdcAddMsgBuffer(msg, "twice", 5));
    FAILS(drvHdcAddMsgBuffer(msg, payload, 1), OVER_LIMIT);
    FAILS(drvHdcGetMsgBuffer(msg, 1, &buffer, &len), INVALID_VALUE);
    FAILS(halHdcRecv(pair.session, msg, 0, 0, &len, 0), INVALID_VALUE);
    for (int i = 0; i < 2; i++) {
        CHECK_OK(halHdcSend(pair.session, msg, 0, 0));
        expect_text(pair.session, "twice");
    }

    msg->count = 2;
    FAILS(drvHdcReuseMsg(msg), INVALID_VALUE);
    FAILS(drvHdcFreeMsg(msg), INVALID_VALUE);
    FAILS(drvHdcAddMsgBuffer(msg, payload, 1), INVALID_VALUE);
    msg->count = 1;
    CHECK_OK(drvHdcFreeMsg(msg));
    FAILS(drvHdcFreeMsg(NULL), INVALID_VALUE);
}

TEST(every_size_up_to_the_segment_arrives_whole_in_a_buffer_that_outlives_the_session)
{
    const int sizes[] = {1, 56, 57, 2, 4096, 16385, 300, MAX_SEGMENT - 1, MAX_SEGMENT, 1, 70000};
    const struct pair pair = pair_with(echo);
    struct drvHdcMsg *msg = make_msg(pair.session);
    int count;

    for (size_t i = 0; i < sizeof payload; i++)
        payload[i] = (char)(i * 7 + i / 251);
    for (int busy = 0; busy < 2; busy++) {
        FAILS(send_bytes(pair.session, payload, MAX_SEGMENT + 1, 0, 0), SEND_MESG);
        for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++) {
            CHECK_OK(send_bytes(pair.session, payload + busy, sizes[i], 0, 0));
            CHECK_OK(drvHdcReuseMsg(msg));
            CHECK_OK(halHdcRecv(pair.session, msg, 1, 0, &count, 0));
            CHECK_EQ(msg->bufList[0].len, sizes[i]);
            CHECK_OK(memcmp(msg->bufList[0].pBuf, payload + busy, sizes[i]));
            msg->bufList[0].pBuf[0] = 'w';
        }
        make_busy(pair.session);
    }
    CHECK_OK(drvHdcSessionClose(pair.session));
    CHECK_OK(memcmp(msg->bufList[0].pBuf + 1, payload + 2, 70000 - 1));
    CHECK_OK(drvHdcFreeMsg(msg));
}

/* The sanitizers abort where malloc would fail. */
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
TEST(a_message_for_which_there_is_no_memory_stays_queued)
{
    const struct pair pair = pair_with(echo);
    struct rlimit usual;
    int len;

    CHECK_OK(send_bytes(pair.session, payload, MAX_SEGMENT, 0, 0));
    CHECK_OK(drvHdcRecvPeek(pair.session, &len, 0));
    CHECK_OK(getrlimit(RLIMIT_DATA, &usual));
    CHECK_OK(setrlimit(RLIMIT_DATA, &(struct rlimit){1, usual.rlim_max}));
    FAILS(blocking_receive(pair.session), OUT_OF_MEMORY);
    CHECK_OK(setrlimit(RLIMIT_DATA, &usual));
    CHECK_OK(receive_any(pair.session, HDC_FLAG_NOWAIT, 0));
}
#endif

static void check_wait_modes(HDC_SESSION session, drvError_t (*call)(HDC_SESSION, UINT64, UINT32))
{
    FAILS(call(session, HDC_FLAG_NOWAIT, LONG_MS * 10), NON_BLOCK);
    FAILS(call(session, HDC_FLAG_NOWAIT | 1ULL << 40, 0), NON_BLOCK);
    FAILS(call(session, HDC_FLAG_WAIT_TIMEOUT, 0), WAIT_TIMEOUT);
    const int64_t start = now_ms();
    FAILS(call(session, HDC_FLAG_WAIT_TIMEOUT | HDC_FLAG_NOWAIT, 40), WAIT_TIMEOUT);
    CHECK(now_ms() - start >= 40);
    CHECK(errno != EINTR);
}

static drvError_t send_page(HDC_SESSION session, UINT64 flag, UINT32 timeout)
{
    return send_bytes(session, payload, 4096, flag, timeout);
}

TEST(waits_end_as_their_flags_say_and_signals_neither_shorten_nor_restart_them)
{
    const struct pair pair = pair_with(stay_silent);

    CHECK(fill_queue(pair.session) >= 16);
    start_signal_storm();
    check_wait_modes(pair.session, receive_any);
    check_wait_modes(pair.session, send_page);
}

static void drain_then_answer(HDC_SESSION session)
{
    await_step(1);
    usleep(20000);
    while (receive_any(session, HDC_FLAG_NOWAIT, 0) == 0) {
    }
    await_step(2);
    usleep(20000);
    send_text(session, "late");
    pause();
}

TEST(blocking_calls_outlast_signals_and_a_descriptor_can_be_retried_as_it_is)
{
    const struct pair pair = pair_with(drain_then_answer);
    struct drvHdcMsg *msg = make_msg(pair.session);
    int count;

    fill_queue(pair.session);
    start_signal_storm();
    FAILS(halHdcRecv(pair.session, msg, 0, HDC_FLAG_WAIT_TIMEOUT, &count, 1), WAIT_TIMEOUT);
    reach_step(1);
    CHECK_OK(send_page(pair.session, 0, 1));
    reach_step(2);
    CHECK_OK(halHdcRecv(pair.session, msg, 0, 4, &count, 1));
    CHECK_EQ(msg->bufList[0].len, 4);
    CHECK_OK(drvHdcFreeMsg(msg));
}

TEST(peek_measures_and_recv_buf_never_waits)
{
    const struct pair pair = pair_with(echo);
    char buffer[8];
    int len;

    FAILS(drvHdcRecvPeek(pair.session, &len, HDC_FLAG_NOWAIT), NON_BLOCK);
    FAILS(drvHdcRecvPeek(pair.session, &len, HDC_FLAG_WAIT_TIMEOUT), WAIT_TIMEOUT);
    FAILS(drvHdcRecvPeek(pair.session, NULL, 0), INVALID_VALUE);
    FAILS(drvHdcRecvBuf(pair.session, buffer, 8, &len), RECV_MESG);
    FAILS(drvHdcRecvBuf(pair.session, NULL, 8, &len), INVALID_VALUE);
    send_text(pair.session, "12345");
    CHECK_OK(drvHdcRecvPeek(pair.session, &len, 0));
    CHECK_EQ(len, 5);
    FAILS(drvHdcRecvBuf(pair.session, buffer, 4, &len), RECV_MESG);
    CHECK_OK(drvHdcRecvBuf(pair.session, buffer, 8, &len));
    CHECK(len == 5 && memcmp(buffer, "12345", 5) == 0);

    kill_and_reap(pair.peer);
    FAILS(drvHdcRecvPeek(pair.session, &len, 0), SOCKET_CLOSE);
    FAILS(drvHdcRecvBuf(pair.session, buffer, 8, &len), RECV_MESG);
    CHECK_OK(drvHdcSessionClose(pair.session));
    FAILS(drvHdcRecvBuf(pair.session, buffer, 8, &len), SOCKET_CLOSE);
}

static void send_ten_digits(HDC_SESSION session)
{
    for (int i = 0; i < 10; i++)
        CHECK_OK(send_bytes(session, &"0123456789"[i], 1, 0, 0));
    reach_step(1);
    pause();
}

TEST(recv_ex_joins_up_to_seven_messages_on_request)
{
    const char *const expected[] = {"0", "1234567", "89"};
    const struct pair pair = pair_with(send_ten_digits);
    struct drvHdcRecvConfig config = {.wait_flag = HDC_FLAG_WAIT_TIMEOUT, .timeout = 1};
    struct drvHdcMsg *msg = make_msg(pair.session);
    int count;

    await_step(1);
    FAILS(halHdcRecvEx(pair.session, msg, 0, &count, NULL), INVALID_VALUE);
    for (config.group_flag = 0; config.group_flag < 3; config.group_flag++) {
        CHECK_OK(halHdcRecvEx(pair.session, msg, 0, &count, &config));
        CHECK_EQ(count, strlen(expected[config.group_flag]));
        CHECK_EQ(msg->bufList[0].len, count);
        CHECK_OK(memcmp(msg->bufList[0].pBuf, expected[config.group_flag], count));
        CHECK_OK(drvHdcReuseMsg(msg));
    }
    FAILS(halHdcRecvEx(pair.session, msg, 0, &count, &config), WAIT_TIMEOUT);
    CHECK_OK(drvHdcFreeMsg(msg));
}

static void expect_two_and_the_end(HDC_SESSION session)
{
    expect_text(session, "first");
    CHECK_EQ(attribute(session, HDC_SESSION_ATTR_STATUS), HDC_SESSION_STATUS_CONNECT);
    FAILS(send_page(session, HDC_FLAG_NOWAIT, 0), SOCKET_CLOSE);
    expect_text(session, "second");
    CHECK_EQ(attribute(session, HDC_SESSION_ATTR_STATUS), HDC_SESSION_STATUS_CLOSE);
    FAILS(receive_any(session, HDC_FLAG_NOWAIT, 0), SOCKET_CLOSE);
    FAILS(blocking_receive(session), SOCKET_CLOSE);
    CHECK_OK(drvHdcSessionClose(session));
}

TEST(what_a_peer_sent_before_it_closed_is_delivered)
{
    const struct pair pair = pair_with(send_two_and_close);

    join_child(pair.peer);
    expect_two_and_the_end(pair.session);
}

static void send_two_and_exit(HDC_SESSION session)
{
    send_text(session, "first");
    send_text(session, "second");
}

TEST(what_a_peer_sent_before_it_died_is_delivered)
{
    const struct pair pair = pair_with(send_two_and_exit);

    join_child(pair.peer);
    expect_two_and_the_end(pair.session);
}

static void close_by_peer(const struct pair *pair)
{
    reach_step(1);
    join_child(pair->peer);
}

static void kill_peer(const struct pair *pair)
{
    kill_and_reap(pair->peer);
}

static void close_here(const struct pair *pair)
{
    const int descriptors = open_descriptors();

    CHECK_OK(drvHdcSessionClose(pair->session));
    AWAIT(open_descriptors() == descriptors - 1);
}

static void check_that_all_wake(void (*end)(const struct pair *))
{
    const struct pair pair = pair_with(close_at_step_1);
    struct blocked calls[4];

    fill_queue(pair.session);
    for (int i = 0; i < 4; i++)
        start_blocked(&calls[i], i % 2 ? blocking_send : blocking_receive, pair.session);
    end(&pair);
    for (int i = 0; i < 4; i++)
        FAILS(finish_blocked(&calls[i]), SOCKET_CLOSE);
}

TEST(the_peers_close_wakes_every_thread)
{
    check_that_all_wake(close_by_peer);
}

TEST(the_peers_death_wakes_every_thread)
{
    check_that_all_wake(kill_peer);
}

TEST(an_own_close_wakes_every_thread)
{
    check_that_all_wake(close_here);
}

struct churn {
    _Atomic(HDC_SESSION) session;
    _Atomic int round_trips;
    _Atomic bool over;
};

static void *talk_whatever_happens(void *argument)
{
    struct churn *churn = argument;

    while (!churn->over) {
        HDC_SESSION session = churn->session;
        drvError_t result = send_bytes(session, "x", 1, 0, 0);

        if (result == DRV_ERROR_NONE)
            result = blocking_receive(session);
        if (result == DRV_ERROR_NONE)
            churn->round_trips++;
        else
            FAILS(result, SOCKET_CLOSE);
    }
    return NULL;
}

TEST(a_busy_session_can_be_closed_under_its_threads)
{
    HDC_CLIENT client = make_client(SERVICE, 1);
    pthread_t threads[2];

    start_echo_server(SERVICE);
    const int descriptors = open_descriptors();
    struct churn churn = {.session = connect_one(client)};
    for (int i = 0; i < 2; i++)
        CHECK_OK(pthread_create(&threads[i], NULL, talk_whatever_happens, &churn));
    for (int round = 0; round < 10; round++) {
        const int goal = churn.round_trips + BUSY_SESSION_CALLS / 2;

        AWAIT(churn.round_trips > goal);
        CHECK_OK(drvHdcSessionClose(churn.session));
        churn.session = connect_one(client);
    }
    churn.over = true;
    CHECK_OK(drvHdcSessionClose(churn.session));
    for (int i = 0; i < 2; i++)
        CHECK_OK(pthread_join(threads[i], NULL));
    CHECK_EQ(open_descriptors(), descriptors);
}

enum { NUMBERED_MESSAGES = 600 };

static void send_numbered(HDC_SESSION session)
{
    await_step(1);
    for (int i = 1; i <= NUMBERED_MESSAGES; i++) {
        memcpy(payload, &i, sizeof i);
        CHECK_OK(send_bytes(session, payload, (int)sizeof i + i * 37 % 1000, 0, 0));
    }
    CHECK_OK(drvHdcSessionClose(session));
}

static int sum_numbers(void *session)
{
    for (int sum = 0, number, count;; sum += number) {
        struct drvHdcMsg *msg = make_msg(session);
        const drvError_t result = halHdcRecv(session, msg, 0, 0, &count, 0);

        if (result == DRV_ERROR_NONE) {
            memcpy(&number, msg->bufList[0].pBuf, sizeof number);
            CHECK_EQ(msg->bufList[0].len, sizeof number + number * 37 % 1000);
        }
        CHECK_OK(drvHdcFreeMsg(msg));
        if (result == DRV_ERROR_SOCKET_CLOSE)
            return sum;
        CHECK_OK(result);
    }
}

TEST(threads_that_share_a_session_each_take_whole_messages)
{
    const struct pair pair = pair_with(send_numbered);
    struct blocked receivers[3];
    int sum = 0;

    for (int i = 0; i < 3; i++)
        start_blocked(&receivers[i], sum_numbers, pair.session);
    reach_step(1);
    for (int i = 0; i < 3; i++)
        sum += finish_blocked(&receivers[i]);
    CHECK_EQ(sum, NUMBERED_MESSAGES * (NUMBERED_MESSAGES + 1) / 2);
}

static void send_and_close_locally(HDC_SESSION session)
{
    send_text(session, "last");
    CHECK_OK(halHdcSessionCloseEx(session, HDC_SESSION_CLOSE_FLAG_LOCAL));
    FAILS(blocking_send(session), SOCKET_CLOSE);
}

TEST(a_local_close_fails_the_peers_sends_and_wakes_no_thread)
{
    const struct pair pair = pair_with(send_and_close_locally);
    struct drvHdcEvent event = {.events = HDC_EPOLL_DATA_IN | HDC_EPOLL_SESSION_CLOSE};
    struct blocked receive;
    HDC_EPOLL epoll;
    int count;

    join_child(pair.peer);
    FAILS(blocking_send(pair.session), SOCKET_CLOSE);
    expect_text(pair.session, "last");
    FAILS(receive_any(pair.session, HDC_FLAG_NOWAIT, 0), NON_BLOCK);
    FAILS(receive_any(pair.session, HDC_FLAG_WAIT_TIMEOUT, 5), WAIT_TIMEOUT);
    FAILS(drvHdcRecvBuf(pair.session, payload, sizeof payload, &count), RECV_MESG);
    CHECK_EQ(attribute(pair.session, HDC_SESSION_ATTR_STATUS), HDC_SESSION_STATUS_CONNECT);
    CHECK_OK(drvHdcEpollCreate(1, &epoll));
    CHECK_OK(drvHdcEpollCtl(epoll, HDC_EPOLL_CTL_ADD, pair.session, &event));
    CHECK_OK(drvHdcEpollWait(epoll, &event, 1, 5, &count));
    CHECK_EQ(count, 0);

    start_blocked(&receive, blocking_receive, pair.session);
    CHECK_OK(drvHdcSessionClose(pair.session));
    FAILS(finish_blocked(&receive), SOCKET_CLOSE);
}

TEST(the_fast_path_and_file_transfer_are_not_supported)
{
    const struct pair pair = pair_with(stay_silent);
    const struct drvHdcFastSendMsg fast = {.srcDataAddr = 1, .dstCtrlAddr = 1, .dataLen = 1};
    const enum drvHdcMemType type = HDC_MEM_TYPE_TX_DATA;
    struct drvHdcFastRecvMsg received;

    CHECK(!drvHdcMallocEx(type, NULL, 0, 4096, 0, 0));
    FAILS(drvHdcFreeEx(type, payload), NOT_SUPPORT);
    FAILS(drvHdcFreeEx(HDC_MEM_TYPE_MAX, payload), INVALID_VALUE);
    FAILS(drvHdcDmaMap(type, payload, 0), NOT_SUPPORT);
    FAILS(drvHdcDmaMap(type, payload, -1), INVALID_VALUE);
    FAILS(drvHdcDmaReMap(type, payload, 0), NOT_SUPPORT);
    FAILS(drvHdcDmaUnMap(type, payload), NOT_SUPPORT);
    FAILS(drvHdcDmaUnMap(type, NULL), INVALID_VALUE);
    FAILS(halHdcFastSend(pair.session, fast, 0, 0), NOT_SUPPORT);
    FAILS(halHdcFastSend(pair.session, (struct drvHdcFastSendMsg){0}, 0, 0), INVALID_VALUE);
    FAILS(halHdcFastRecv(pair.session, &received, 0, 0), NOT_SUPPORT);
    FAILS(halHdcFastRecv(NULL, &received, 0, 0), INVALID_VALUE);
    FAILS(halHdcServerWakeUp(pair.server), NOT_SUPPORT);
    FAILS(drvHdcGetTrustedBasePath(0, 0, payload, 100), NOT_SUPPORT);
    FAILS(drvHdcSendFile(0, 0, "a", "b", NULL), NOT_SUPPORT);
}
