// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Queues, the two ways to move messages, and sharing between processes. */
#include "queue.h"

#include <spawn.h>

enum {
    MANAGE = ACL_TDT_QUEUE_PERMISSION_MANAGE,
    DEQUEUE = ACL_TDT_QUEUE_PERMISSION_DEQUEUE,
    ENQUEUE = ACL_TDT_QUEUE_PERMISSION_ENQUEUE
};

TEST(the_companion_calls_accept_device_0)
{
    aclrtRunMode mode = ACL_DEVICE;

    CHECK_OK(aclInit(NULL));
    CHECK_OK(aclrtSetDevice(0));
    RT_PARAM(aclrtSetDevice(1));
    RT_PARAM(aclrtResetDevice(-1));
    PARAM(aclrtGetRunMode(NULL));
    CHECK_OK(aclrtGetRunMode(&mode));
    CHECK_EQ(mode, ACL_HOST);
    CHECK_OK(aclrtResetDevice(0));
    CHECK_OK(aclrtResetDeviceForce(0));
    CHECK_OK(aclFinalize());
}

TEST(attributes_hold_a_name_and_a_depth)
{
    acltdtQueueAttr *attr = acltdtCreateQueueAttr();
    char text[129];
    const char *name = NULL;
    uint64_t depth = 0;
    size_t size;

    PARAM(acltdtSetQueueAttr(attr, ACL_TDT_QUEUE_NAME_PTR, sizeof name, &name));
    CHECK_OK(acltdtGetQueueAttr(attr, ACL_TDT_QUEUE_NAME_PTR, sizeof name, &size, &name));
    CHECK(size == sizeof name && *name == '\0');
    CHECK_OK(acltdtGetQueueAttr(attr, ACL_TDT_QUEUE_DEPTH_UINT32, sizeof depth, &size, &depth));
    CHECK(size == 4 && depth == 8);
    PARAM(acltdtGetQueueAttr(attr, ACL_TDT_QUEUE_DEPTH_UINT32, 3, &size, &depth));
    PARAM(acltdtGetQueueAttr(attr, 2, 8, &size, &depth));
    PARAM(acltdtGetQueueAttr(attr, ACL_TDT_QUEUE_DEPTH_UINT32, 4, NULL, &depth));
    PARAM(acltdtSetQueueAttr(attr, ACL_TDT_QUEUE_DEPTH_UINT32, 3, &depth));
    PARAM(acltdtSetQueueAttr(attr, ACL_TDT_QUEUE_DEPTH_UINT32, 8, &depth));
    PARAM(acltdtSetQueueAttr(attr, 2, 4, &depth));
    PARAM(acltdtSetQueueAttr(NULL, ACL_TDT_QUEUE_DEPTH_UINT32, 4, &depth));

    name = memset(text, 'n', sizeof text);
    text[128] = '\0';
    PARAM(acltdtSetQueueAttr(attr, ACL_TDT_QUEUE_NAME_PTR, sizeof name, &name));
    text[127] = '\0';
    PARAM(acltdtSetQueueAttr(attr, ACL_TDT_QUEUE_NAME_PTR, 4, &name));
    CHECK_OK(acltdtSetQueueAttr(attr, ACL_TDT_QUEUE_NAME_PTR, sizeof name, &name));
    CHECK_OK(acltdtGetQueueAttr(attr, ACL_TDT_QUEUE_NAME_PTR, sizeof name, &size, &name));
    CHECK(name != text && strcmp(name, text) == 0);
    for (int same_name = 0; same_name < 2; same_name++)
        CHECK_OK(acltdtCreateQueue(attr, &(uint32_t){0}));
    CHECK_OK(acltdtDestroyQueueAttr(attr));
    PARAM(acltdtDestroyQueueAttr(NULL));
}

static void check_capacity(uint32_t qid, int capacity)
{
    for (int i = 0; i < capacity; i++)
        CHECK_OK(put(qid, i, 0));
    FULL(put(qid, 0, 0));
    for (int i = 0; i < capacity; i++)
        expect_number(qid, i);
    EMPTY(take(qid, &capacity, 0));
}

TEST(a_queue_holds_one_message_fewer_than_its_depth_in_order)
{
    uint32_t qid;

    RT_PARAM(create_queue(0, &qid));
    RT_PARAM(create_queue(1, &qid));
    RT_PARAM(create_queue(8193, &qid));
    PARAM(acltdtCreateQueue(NULL, NULL));
    CHECK_OK(acltdtCreateQueue(NULL, &qid));
    CHECK_EQ(qid, 0);
    check_capacity(qid, 7);
    check_capacity(make_queue(2), 1);
    check_capacity(make_queue(11), 10);
    check_capacity(make_queue(8192), 8191);
}

TEST(ids_are_issued_in_turn_until_none_is_free)
{
    uint32_t qid;

    CHECK_OK(acltdtDestroyQueue(make_queue(2)));
    for (uint32_t expected = 1; expected <= QUEUE_IDS; expected++)
        CHECK_EQ(make_queue(2), expected % QUEUE_IDS);
    LIMIT(acltdtCreateQueue(NULL, &qid));
}

TEST(absent_and_impossible_queues_differ)
{
    const uint32_t destroyed = make_queue(8);
    acltdtBuf buf = make_buffer("kept");
    uint32_t rights;
    int number;

    CHECK_OK(put(destroyed, 1, 0));
    CHECK_OK(acltdtDestroyQueue(destroyed));
    CHECK_OK(acltdtDestroyQueue(destroyed));
    CHECK_OK(acltdtDestroyQueue(ABSENT_QUEUE));
    DRV(acltdtEnqueue(destroyed, buf, 0));
    DRV(acltdtDequeue(destroyed, &(acltdtBuf){0}, FOREVER));
    DRV(put(ABSENT_QUEUE, 1, 0));
    DRV(take(ABSENT_QUEUE, &number, 0));
    DRV(acltdtGrantQueue(ABSENT_QUEUE, getpid(), ENQUEUE, 0));
    DRV(acltdtGrantQueue(ABSENT_QUEUE, INT32_MAX, ENQUEUE, 0));
    DRV(acltdtAttachQueue(ABSENT_QUEUE, FOREVER, &rights));
    RT_PARAM(acltdtDestroyQueue(QUEUE_IDS));
    RT_PARAM(acltdtEnqueue(QUEUE_IDS, buf, 0));
    RT_PARAM(acltdtDequeue(QUEUE_IDS, &buf, 0));
    RT_PARAM(put(QUEUE_IDS, 1, 0));
    RT_PARAM(take(UINT32_MAX, &number, 0));
    RT_PARAM(acltdtGrantQueue(QUEUE_IDS, getpid(), ENQUEUE, 0));
    RT_PARAM(acltdtAttachQueue(QUEUE_IDS, 0, &rights));
    CHECK_OK(acltdtFreeBuf(buf));
}

TEST(deadlines_hold_through_signals_and_each_style_has_its_own_code)
{
    const uint32_t empty = make_queue(2);
    const uint32_t full = make_queue(2);
    acltdtBuf buf = make_buffer("kept");
    int number;

    CHECK_OK(put(full, 1, 0));
    start_signal_storm();
    for (int timeout = 0; timeout <= 20; timeout += 20) {
        const int64_t start = now_ms();

        FAILURE(acltdtEnqueue(full, buf, timeout));
        FAILURE(acltdtDequeue(empty, &buf, timeout));
        FULL(put(full, 2, timeout));
        EMPTY(take(empty, &number, timeout));
        CHECK(now_ms() - start >= 4 * timeout);
    }
    CHECK_OK(acltdtFreeBuf(buf));
}

TEST(the_copy_calls_check_their_arguments_and_never_truncate)
{
    const uint32_t qid = make_queue(8);
    char user[257] = "user";
    char got[257] = "";
    char data[16];
    size_t size;

    PARAM(acltdtEnqueueData(qid, NULL, 1, NULL, 0, 0, 0));
    PARAM(acltdtEnqueueData(qid, "x", 0, NULL, 0, 0, 0));
    RT_PARAM(acltdtEnqueueData(qid, "x", 1, user, 0, 0, 0));
    RT_PARAM(acltdtEnqueueData(qid, "x", 1, NULL, 1, 0, 0));
    RT_PARAM(acltdtEnqueueData(qid, "x", 1, user, 257, 0, 0));
    user[255] = 'z';
    CHECK_OK(acltdtEnqueueData(qid, "12345", 5, user, 256, 0, 99));

    PARAM(acltdtDequeueData(qid, data, 0, &size, NULL, 0, 0));
    PARAM(acltdtDequeueData(qid, data, 16, NULL, NULL, 0, 0));
    RT_PARAM(acltdtDequeueData(qid, data, 16, &size, got, 0, 0));
    RT_PARAM(acltdtDequeueData(qid, data, 16, &size, got, 257, 0));
    RT_PARAM(acltdtDequeueData(qid, data, 4, &size, NULL, 0, 0));
    CHECK_EQ(size, 5);
    CHECK_OK(acltdtDequeueData(qid, data, 16, &size, got, 256, 0));
    CHECK(size == 5 && memcmp(data, "12345", 5) == 0 && memcmp(got, user, 256) == 0);
}

TEST(the_two_styles_mix_and_a_chain_is_copied_out_whole)
{
    const uint32_t qid = make_queue(2);
    acltdtBuf buf = make_buffer("head");
    acltdtBuf tail = make_buffer("tail");
    char text[16];
    void *data;
    size_t size;

    CHECK_OK(acltdtAppendBufChain(buf, tail));
    RT_PARAM(acltdtEnqueue(qid, tail, 0));
    RT_PARAM(acltdtEnqueue(qid, text, 0));
    PARAM(acltdtEnqueue(qid, NULL, 0));
    PARAM(acltdtDequeue(qid, NULL, 0));
    CHECK_OK(acltdtEnqueue(qid, buf, 0));
    RT_PARAM(acltdtFreeBuf(buf));
    CHECK_OK(acltdtDequeueData(qid, text, sizeof text, &size, NULL, 0, 0));
    CHECK(size == 8 && memcmp(text, "headtail", 8) == 0);

    CHECK_OK(acltdtEnqueueData(qid, "copied", 6, "user", 4, 0, 0));
    CHECK_OK(acltdtDequeue(qid, &buf, 0));
    CHECK_OK(acltdtGetBufData(buf, &data, &size));
    CHECK(size == 6 && memcmp(data, "copied", 6) == 0);
    CHECK_OK(acltdtGetBufDataLen(buf, &size));
    CHECK_EQ(size, 6);
    CHECK_OK(acltdtGetBufUserData(buf, text, 5, 0));
    CHECK_OK(strcmp(text, "user"));
    CHECK_OK(acltdtEnqueue(qid, buf, 0));
}

static int blocking_take(void *qid)
{
    int number;

    return take(*(uint32_t *)qid, &number, -7);
}

static int blocking_put(void *qid)
{
    return put(*(uint32_t *)qid, 1, FOREVER);
}

TEST(waiting_threads_hold_nobody_up_and_wake_on_progress_or_destruction)
{
    uint32_t qid = make_queue(2);
    struct blocked call;
    int number;

    start_blocked(&call, blocking_take, &qid);
    EMPTY(take(qid, &number, 1));
    CHECK_OK(put(qid, 1, 0));
    CHECK_OK(finish_blocked(&call));

    CHECK_OK(put(qid, 0, 0));
    start_blocked(&call, blocking_put, &qid);
    expect_number(qid, 0);
    CHECK_OK(finish_blocked(&call));

    start_blocked(&call, blocking_put, &qid);
    CHECK_OK(acltdtDestroyQueue(qid));
    DRV(finish_blocked(&call));
}

TEST(a_forked_child_has_the_rights_that_it_is_granted)
{
    const uint32_t qid = make_queue(8);
    acltdtBuf inherited = make_buffer("the parent's");
    uint32_t rights;
    pid_t child;
    int number;

    RT_PARAM(acltdtGrantQueue(qid, 0, ENQUEUE, 0));
    RT_PARAM(acltdtAttachQueue(qid, -2, &rights));
    PARAM(acltdtAttachQueue(qid, 0, NULL));
    CHECK_OK(acltdtGrantQueue(qid, INT32_MAX, ENQUEUE, 0));
    CHECK_OK(acltdtGrantQueue(qid, getpid(), 0x10, 0));
    CHECK_OK(acltdtAttachQueue(qid, 0, &rights));
    CHECK_EQ(rights, MANAGE | DEQUEUE | ENQUEUE);
    IN_CHILD (child) {
        RT_PARAM(aclrtFreeBuf(inherited));
        DRV(put(qid, 1, 0));
        DRV(acltdtDestroyQueue(qid));
        DRV(acltdtGrantQueue(qid, getpid(), ENQUEUE, 0));
        DENIED(acltdtAttachQueue(qid, 0, &rights));
        DENIED(acltdtAttachQueue(qid, 2, &rights));
        reach_step(1);
        CHECK_OK(acltdtAttachQueue(qid, FOREVER, &rights));
        CHECK_EQ(rights, ENQUEUE);
        DENIED(take(qid, &number, 0));
        DENIED(acltdtDestroyQueue(qid));
        DENIED(acltdtGrantQueue(qid, getpid(), DEQUEUE, 0));
        CHECK_OK(put(qid, 42, 0));
        await_step(2);
        CHECK_OK(acltdtAttachQueue(qid, 0, &rights));
        CHECK_EQ(rights, MANAGE | DEQUEUE | ENQUEUE);
        CHECK_OK(acltdtDestroyQueue(qid));
    }
    await_step(1);
    await_asleep(child);
    CHECK_OK(acltdtGrantQueue(qid, child, ENQUEUE | 0x80, -5));
    expect_number(qid, 42);
    CHECK_OK(acltdtGrantQueue(qid, child, MANAGE | DEQUEUE, 0));
    reach_step(2);
    join_child(child);
    DRV(put(qid, 1, 0));
    CHECK_OK(acltdtFreeBuf(inherited));
}

/* The test below spawns this program again, and this is what the copy does. */
__attribute__((constructor)) static void be_spawned_producer(void)
{
    const char *qid_text = getenv("ASCEND_TEST_QUEUE");
    uint32_t rights;

    if (!qid_text)
        return;
    const uint32_t qid = strtoul(qid_text, NULL, 10);
    CHECK_OK(acltdtAttachQueue(qid, FOREVER, &rights));
    CHECK_OK(acltdtEnqueue(qid, make_buffer("spawned"), FOREVER));
    exit(EXIT_SUCCESS);
}

TEST(a_spawned_child_hands_over_a_buffer_in_the_users_own_group)
{
    char *const arguments[] = {"producer", NULL};
    char qid_text[16];
    acltdtBuf buf;
    pid_t child;

    unsetenv("HDC_ASCEND_DIR");
    const uint32_t qid = make_queue(8);
    snprintf(qid_text, sizeof qid_text, "%u", qid);
    setenv("ASCEND_TEST_QUEUE", qid_text, 1);
    CHECK_OK(posix_spawn(&child, "/proc/self/exe", NULL, NULL, arguments, environ));
    CHECK_OK(acltdtGrantQueue(qid, child, ENQUEUE, 0));
    join_child(child);
    CHECK_OK(acltdtDequeue(qid, &buf, 0));
    CHECK_OK(strcmp(data_of(buf), "spawned"));
    CHECK_OK(acltdtDestroyQueue(qid));
}

TEST(several_producers_share_a_queue_and_a_death_does_not_block_it)
{
    enum { EACH = 300 };
    const uint32_t qid = make_queue(4);
    pid_t producers[2];
    int next[2] = {0, 0};
    int number;

    for (int who = 0; who < 2; who++) {
        IN_CHILD (producers[who]) {
            CHECK_OK(acltdtAttachQueue(qid, FOREVER, &(uint32_t){0}));
            for (int i = 0;; i++)
                CHECK_OK(put(qid, 2 * i + who, FOREVER));
        }
        CHECK_OK(acltdtGrantQueue(qid, producers[who], ENQUEUE, 0));
    }
    for (int goal = EACH; next[1] < 2 * goal;) {
        CHECK_OK(take(qid, &number, FOREVER));
        CHECK_EQ(number / 2, next[number % 2]++);
        if (producers[0] && next[0] >= EACH) {
            kill_and_reap(producers[0]);
            producers[0] = 0;
            goal = next[1] + EACH;
        }
    }
}

TEST(calls_fail_while_the_group_cannot_be_joined)
{
    char *directory = getenv("HDC_ASCEND_DIR");
    uint32_t qid;

    setenv("HDC_ASCEND_DIR", "/dev/null/absent", 1);
    DRV(acltdtCreateQueue(NULL, &qid));
    setenv("HDC_ASCEND_DIR", directory, 1);
    CHECK_OK(acltdtCreateQueue(NULL, &qid));
}
