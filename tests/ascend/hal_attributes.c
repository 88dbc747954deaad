// SPDX-License-Identifier: GPL-2.0 OR MIT
/* What the platform and a session say about themselves. */
#include "hal.h"

#include <dlfcn.h>
#include <hdc/hdc.h>
#include <sched.h>

TEST(the_platform_is_a_pcie_host)
{
    struct drvHdcCapacity capacity;
    uint32_t number;
    uint32_t ids[4] = {9, 9, 9, 9};
    int version;

    CHECK_OK(drvHdcGetCapacity(&capacity));
    CHECK_EQ(capacity.chanType, HDC_CHAN_TYPE_PCIE);
    CHECK_EQ(capacity.maxSegment, MAX_SEGMENT);
    CHECK_OK(drvGetPlatformInfo(&number));
    CHECK_EQ(number, 1);
    CHECK_OK(halGetAPIVersion(&version));
    CHECK_EQ(version, 0x072418);
    CHECK_OK(drvGetDevNum(&number));
    CHECK_EQ(number, 1);
    FAILS(drvHdcGetCapacity(NULL), INVALID_VALUE);
    FAILS(drvGetDevIDs(NULL, 4), INVALID_VALUE);

    setenv("HDC_ASCEND_DEVICES", " 3 ", 1);
    FAILS(drvGetDevIDs(ids, 2), INVALID_VALUE);
    CHECK_OK(drvGetDevIDs(ids, 4));
    CHECK(ids[0] == 0 && ids[1] == 1 && ids[2] == 2 && ids[3] == 9);

    setenv("HDC_ASCEND_DEVICES", "many", 1);
    capture_stderr();
    CHECK_OK(drvGetDevNum(&number));
    CHECK(strstr(captured_stderr(), "HDC_ASCEND_DEVICES"));
    CHECK_EQ(number, 1);
}

static void check_attributes(HDC_SESSION session, pid_t peer)
{
    CHECK_EQ(attribute(session, HDC_SESSION_ATTR_DEV_ID), DEVICE);
    CHECK_EQ(attribute(session, HDC_SESSION_ATTR_UID), geteuid() == 0);
    CHECK_EQ(attribute(session, HDC_SESSION_ATTR_RUN_ENV), RUN_ENV_PHYSICAL);
    CHECK_EQ(attribute(session, HDC_SESSION_ATTR_VFID), 0);
    CHECK_EQ(attribute(session, HDC_SESSION_ATTR_LOCAL_CREATE_PID), getpid());
    CHECK_EQ(attribute(session, HDC_SESSION_ATTR_PEER_CREATE_PID), peer);
    CHECK_EQ(attribute(session, HDC_SESSION_ATTR_STATUS), HDC_SESSION_STATUS_CONNECT);
}

static void check_attributes_and_echo(HDC_SESSION session)
{
    check_attributes(session, getppid());
    echo(session);
}

TEST(attributes_describe_a_live_session_and_then_a_dead_one)
{
    const struct pair pair = pair_with(check_attributes_and_echo);
    struct drvHdcSessionInfo info = {.fid = 7, .res = {7}};
    int value;

    send_text(pair.session, "seven b");
    expect_text(pair.session, "seven b");
    check_attributes(pair.session, pair.peer);
    FAILS(halHdcGetSessionAttr(pair.session, HDC_SESSION_ATTR_MAX, &value), INVALID_VALUE);
    FAILS(halHdcGetSessionAttr(pair.session, -1, &value), INVALID_VALUE);
    FAILS(halHdcGetSessionAttr(pair.session, 0, NULL), INVALID_VALUE);
    CHECK_OK(halHdcGetSessionInfo(pair.session, &info));
    CHECK(info.devid == DEVICE && info.fid == 0 && info.res[0] == 7);

    capture_stderr();
    CHECK_EQ(attribute(pair.session, HDC_SESSION_ATTR_DFX), 0);
    const char *log = captured_stderr();
    CHECK(strstr(log, "local send: 1 messages, 7 bytes"));
    CHECK(strstr(log, "remote recv: 1 messages, 7 bytes"));

    kill_and_reap(pair.peer);
    FAILS(halHdcGetSessionAttr(pair.session, HDC_SESSION_ATTR_UID, &value), IOCRL_FAIL);
    for (int attr = HDC_SESSION_ATTR_RUN_ENV; attr < HDC_SESSION_ATTR_MAX; attr++)
        if (attr != HDC_SESSION_ATTR_STATUS)
            FAILS(halHdcGetSessionAttr(pair.session, attr, &value), SOCKET_CLOSE);
    CHECK_EQ(attribute(pair.session, HDC_SESSION_ATTR_DEV_ID), DEVICE);
    CHECK_EQ(attribute(pair.session, HDC_SESSION_ATTR_STATUS), HDC_SESSION_STATUS_CLOSE);
}

TEST(the_sender_of_a_last_request_can_be_looked_up_until_its_close_is_reported)
{
    const struct pair pair = pair_with(send_two_and_close);
    int value;

    join_child(pair.peer);
    expect_text(pair.session, "first");
    expect_text(pair.session, "second");
    CHECK_EQ(attribute(pair.session, HDC_SESSION_ATTR_PEER_CREATE_PID), pair.peer);
    FAILS(blocking_receive(pair.session), SOCKET_CLOSE);
    FAILS(halHdcGetSessionAttr(pair.session, HDC_SESSION_ATTR_VFID, &value), SOCKET_CLOSE);
}

static _Atomic int latest_priority;

/* No call of the HAL shows a priority, so this watches it ask about each session that it opens. */
__attribute__((visibility("default"))) int hdc_session_get_info(hdc_session *session,
                                                                struct hdc_session_info *out)
{
    __typeof__(hdc_session_get_info) *original = dlsym(RTLD_NEXT, "hdc_session_get_info");
    const int code = original(session, out);

    latest_priority = code ?: (int)out->priority;
    return code;
}

TEST(the_service_type_sets_the_priority_of_both_ends)
{
    const unsigned low = 1 << HDC_SERVICE_TYPE_PROFILING | 1 << HDC_SERVICE_TYPE_IDE1 |
                         1 << HDC_SERVICE_TYPE_IDE2 | 1 << HDC_SERVICE_TYPE_LOG |
                         1 << HDC_SERVICE_TYPE_BBOX | 1 << HDC_SERVICE_TYPE_IDE_FILE_TRANS |
                         1 << HDC_SERVICE_TYPE_DUMP;

    for (int service = 0; service <= HDC_SERVICE_TYPE_KMS; service++) {
        const int expected = low >> service & 1 ? HDC_PRIORITY_LOW : HDC_PRIORITY_HIGH;
        HDC_SERVER server = make_server(service);
        pid_t child;

        latest_priority = -1;
        IN_CHILD (child) {
            connect_one(make_client(service, 1));
            CHECK_EQ(latest_priority, expected);
            await_step(service + 1);
        }
        accept_one(server);
        CHECK_EQ(latest_priority, expected);
        reach_step(service + 1);
        join_child(child);
    }
}

TEST(a_peer_in_another_pid_namespace_is_a_container)
{
    HDC_SERVER server = make_server(SERVICE);
    pid_t child;

    if (unshare(CLONE_NEWPID) < 0 && unshare(CLONE_NEWUSER | CLONE_NEWPID) < 0)
        skip_test("it needs a pid namespace");
    IN_CHILD (child) {
        HDC_SESSION session = connect_one(make_client(SERVICE, 1));
        CHECK_EQ(attribute(session, HDC_SESSION_ATTR_RUN_ENV), RUN_ENV_PHYSICAL_CONTAINER);
        close_at_step_1(session);
    }
    CHECK_EQ(attribute(accept_one(server), HDC_SESSION_ATTR_RUN_ENV), RUN_ENV_PHYSICAL_CONTAINER);
    reach_step(1);
    join_child(child);
    /* The leak checker could not fork, now that the namespace has lost its first process. */
    _exit(EXIT_SUCCESS);
}
