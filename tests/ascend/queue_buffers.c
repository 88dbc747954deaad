// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Buffers, references and chains, by both families of names. */
#include "queue.h"

#include <hdc/queue.h>

static size_t length_of(acltdtBuf buf)
{
    size_t len;

    CHECK_OK(acltdtGetBufDataLen(buf, &len));
    return len;
}

static uint32_t chain_length(acltdtBuf head)
{
    uint32_t num;

    CHECK_OK(acltdtGetBufChainNum(head, &num));
    return num;
}

TEST(a_new_buffer_has_its_size_no_length_and_zero_user_data)
{
    const char zeros[96] = {0};
    char user[96];
    acltdtBuf buf;
    void *data;
    size_t size;

    PARAM(acltdtAllocBuf(1, 2, &buf));
    PARAM(acltdtAllocBuf(1, 0, NULL));
    RT_PARAM(acltdtAllocBuf(0, 0, &buf));
    RT_PARAM(acltdtAllocBuf(SIZE_MAX, 0, &buf));
    PARAM(aclrtAllocBuf(&buf, 0));
    for (uint32_t type = ACL_TDT_NORMAL_MEM; type <= ACL_TDT_DVPP_MEM; type++) {
        CHECK_OK(acltdtAllocBuf(33, type, &buf));
        CHECK_OK(acltdtGetBufData(buf, &data, &size));
        CHECK(size == 33 && (uintptr_t)data % 128 == 0 && length_of(buf) == 0);
        CHECK_OK(acltdtGetBufUserData(buf, user, 96, 0));
        CHECK_OK(memcmp(user, zeros, 96));
        CHECK_OK(acltdtSetBufUserData(buf, "dirty", 5, 91));
        RT_PARAM(acltdtSetBufDataLen(buf, 0));
        RT_PARAM(acltdtSetBufDataLen(buf, 34));
        CHECK_OK(acltdtSetBufDataLen(buf, 33));
        CHECK_EQ(length_of(buf), 33);
        CHECK_OK(acltdtFreeBuf(buf));
    }
    RT_PARAM(acltdtFreeBuf(buf));
    RT_PARAM(acltdtGetBufData(buf, &data, &size));
    RT_PARAM(acltdtGetBufDataLen(user, &size));
    PARAM(acltdtFreeBuf(NULL));
    PARAM(acltdtGetBufData(NULL, &data, &size));
}

TEST(an_exhausted_pool_is_a_lack_of_memory)
{
    const struct hdc_group_options small = {.pool_size = 1 << 20};
    char name[HDC_NAME_MAX];
    hdc_group *founder;
    acltdtBuf buf;
    aclError result;

    snprintf(name, sizeof name, "%s/ascend.queues", getenv("HDC_ASCEND_DIR"));
    CHECK_OK(hdc_group_join(name, &small, HDC_FOREVER, &founder));
    CHECK_EQ(acltdtAllocBuf(2 << 20, 0, &buf), ACL_ERROR_RT_MEMORY_ALLOCATION);
    while ((result = acltdtAllocBuf(100000, 0, &buf)) == ACL_SUCCESS) {
    }
    CHECK_EQ(result, ACL_ERROR_RT_MEMORY_ALLOCATION);
    hdc_group_leave(founder);
}

TEST(user_data_has_96_bytes)
{
    acltdtBuf buf = make_buffer("x");
    char user[97] = "";

    PARAM(acltdtSetBufUserData(buf, user, 97, 0));
    PARAM(acltdtSetBufUserData(buf, user, 1, 96));
    PARAM(acltdtSetBufUserData(buf, user, 2, SIZE_MAX));
    PARAM(acltdtSetBufUserData(buf, NULL, 1, 0));
    PARAM(acltdtGetBufUserData(buf, user, 2, 95));
    PARAM(acltdtGetBufUserData(buf, user, SIZE_MAX, 2));
    CHECK_OK(acltdtSetBufUserData(buf, user, 0, 96));
    FAILURE(acltdtGetBufUserData(buf, user, 0, 0));
    CHECK_OK(acltdtSetBufUserData(buf, "end", 3, 93));
    CHECK_OK(acltdtGetBufUserData(buf, user, 2, 94));
    CHECK_OK(strcmp(user, "nd"));
}

TEST(a_reference_shares_data_and_nothing_else)
{
    const uint32_t qid = make_queue(2);
    acltdtBuf head = make_buffer("head");
    acltdtBuf middle = make_buffer("middle");
    acltdtBuf copy;
    char user;

    CHECK_OK(acltdtAppendBufChain(head, middle));
    CHECK_OK(acltdtAppendBufChain(head, make_buffer("tail")));
    CHECK_OK(acltdtSetBufUserData(middle, "u", 1, 0));
    PARAM(acltdtCopyBufRef(middle, NULL));
    CHECK_OK(acltdtCopyBufRef(middle, &copy));
    CHECK_EQ(chain_length(copy), 2);
    CHECK_OK(acltdtSetBufUserData(middle, "v", 1, 0));
    CHECK_OK(acltdtSetBufDataLen(middle, 1));
    data_of(middle)[0] = 'f';

    CHECK_OK(acltdtEnqueue(qid, head, 0));
    CHECK_OK(acltdtDestroyQueue(qid));
    CHECK_OK(acltdtGetBufUserData(copy, &user, 1, 0));
    CHECK(user == 'u' && length_of(copy) == 6 && strcmp(data_of(copy), "fiddle") == 0);
    CHECK_OK(acltdtFreeBuf(copy));
}

TEST(a_chain_has_up_to_128_buffers_and_goes_by_its_head)
{
    const uint32_t qid = make_queue(2);
    acltdtBuf head = make_buffer("head");
    acltdtBuf member = make_buffer("member");
    acltdtBuf pair = make_buffer("pair");
    acltdtBuf found;

    CHECK_EQ(chain_length(head), 1);
    DRV(acltdtAppendBufChain(head, head));
    PARAM(acltdtAppendBufChain(head, NULL));
    CHECK_OK(acltdtAppendBufChain(head, member));
    RT_PARAM(acltdtAppendBufChain(member, pair));
    RT_PARAM(acltdtAppendBufChain(pair, member));
    RT_PARAM(acltdtFreeBuf(member));
    RT_PARAM(acltdtGetBufChainNum(member, &(uint32_t){0}));
    RT_PARAM(acltdtGetBufFromChain(member, 0, &found));
    RT_PARAM(acltdtGetBufFromChain(head, 128, &found));
    DRV(acltdtGetBufFromChain(head, 2, &found));
    CHECK_OK(acltdtGetBufFromChain(head, 0, &found));
    CHECK_EQ(found, head);

    for (int i = 2; i < 127; i++)
        CHECK_OK(acltdtAppendBufChain(head, make_buffer("more")));
    CHECK_OK(acltdtAppendBufChain(pair, make_buffer("pair")));
    LIMIT(acltdtAppendBufChain(head, pair));
    CHECK_EQ(chain_length(pair), 2);
    CHECK_OK(acltdtAppendBufChain(head, make_buffer("last")));

    CHECK_OK(acltdtEnqueue(qid, head, 0));
    CHECK_OK(acltdtDequeue(qid, &head, 0));
    CHECK_EQ(chain_length(head), 128);
    CHECK_OK(acltdtGetBufFromChain(head, 127, &found));
    CHECK_OK(strcmp(data_of(found), "last"));
    CHECK_OK(acltdtFreeBuf(head));
    RT_PARAM(acltdtSetBufDataLen(found, 1));
}

TEST(the_aclrt_twins_work_on_the_same_handles)
{
    const uint32_t qid = make_queue(2);
    acltdtBuf other = make_buffer("other");
    aclrtMbuf buf;
    aclrtMbuf copy;
    uint32_t num;
    void *data;
    size_t size;
    char user;

    CHECK_OK(aclrtAllocBuf(&buf, 10));
    CHECK_OK(acltdtEnqueue(qid, buf, 0));
    CHECK_OK(acltdtDequeue(qid, &buf, 0));
    CHECK_OK(aclrtGetBufDataLen(buf, &size));
    CHECK_EQ(size, 0);
    CHECK_OK(aclrtGetBufData(buf, &data, &size));
    CHECK(data == data_of(buf) && size == 10);
    CHECK_OK(aclrtSetBufDataLen(buf, 4));
    CHECK_OK(aclrtSetBufUserData(buf, "u", 1, 5));
    CHECK_OK(aclrtAppendBufChain(buf, other));
    CHECK_OK(aclrtCopyBufRef(buf, &copy));
    CHECK_OK(aclrtFreeBuf(buf));
    CHECK_OK(aclrtGetBufUserData(copy, &user, 1, 5));
    CHECK_OK(aclrtGetBufChainNum(copy, &num));
    CHECK_OK(aclrtGetBufFromChain(copy, 1, &other));
    CHECK(user == 'u' && num == 2 && length_of(copy) == 4 && length_of(other) == 5);
    CHECK_OK(acltdtFreeBuf(copy));
    RT_PARAM(aclrtFreeBuf(copy));
}

static void *allocate_by_either_library(void *through_runtime)
{
    acltdtBuf buf;

    await_step(1);
    CHECK_OK(through_runtime ? aclrtAllocBuf(&buf, 1) : acltdtAllocBuf(1, 0, &buf));
    return buf;
}

TEST(threads_that_race_for_the_first_use_share_one_membership)
{
    pthread_t threads[4];
    acltdtBuf buf;

    for (uintptr_t i = 0; i < 4; i++)
        CHECK_OK(pthread_create(&threads[i], NULL, allocate_by_either_library, (void *)(i % 2)));
    reach_step(1);
    for (int i = 0; i < 4; i++) {
        CHECK_OK(pthread_join(threads[i], &buf));
        CHECK_OK(acltdtFreeBuf(buf));
    }
}
