// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Route objects, binding, queries and forwarding. */
#include "queue.h"

enum { UNSET = -1, BOUND = ACL_TDT_QUEUE_ROUTE_BIND, UNBOUND = ACL_TDT_QUEUE_ROUTE_UNBIND };

static void add_route(acltdtQueueRouteList *list, uint32_t src, uint32_t dst)
{
    acltdtQueueRoute *route = acltdtCreateQueueRoute(src, dst);

    CHECK_OK(acltdtAddQueueRoute(list, route));
    CHECK_OK(acltdtDestroyQueueRoute(route));
}

static uint32_t field(const acltdtQueueRouteList *list, size_t index,
                      acltdtQueueRouteParamType type)
{
    acltdtQueueRoute *route = acltdtCreateQueueRoute(0, 0);
    uint32_t value;
    size_t size;

    CHECK_OK(acltdtGetQueueRoute(list, index, route));
    CHECK_OK(acltdtGetQueueRouteParam(route, type, sizeof value, &size, &value));
    CHECK_EQ(size, 4);
    CHECK_OK(acltdtDestroyQueueRoute(route));
    return value;
}

/* Applies `change` to one route, checks that its result and the status agree, and gives that. */
static uint32_t status_after(aclError (*change)(acltdtQueueRouteList *), uint32_t src, uint32_t dst)
{
    acltdtQueueRouteList *list = acltdtCreateQueueRouteList();

    add_route(list, src, dst);
    const aclError result = change(list);
    const uint32_t status = field(list, 0, ACL_TDT_QUEUE_ROUTE_STATUS_INT32);
    const uint32_t wanted = change == acltdtBindQueueRoutes ? BOUND : UNBOUND;
    CHECK_EQ(result, status == wanted ? ACL_SUCCESS : ACL_ERROR_FAILURE);
    CHECK_OK(acltdtDestroyQueueRouteList(list));
    return status;
}

#define BIND(src, dst) status_after(acltdtBindQueueRoutes, src, dst)
#define UNBIND(src, dst) status_after(acltdtUnbindQueueRoutes, src, dst)

static aclError query(int64_t mode, int64_t src, int64_t dst, acltdtQueueRouteList *out)
{
    acltdtQueueRouteQueryInfo *info = acltdtCreateQueueRouteQueryInfo();
    const int64_t fields[] = {mode, src, dst};

    for (int type = 0; type < 3; type++)
        if (fields[type] != UNSET)
            CHECK_OK(acltdtSetQueueRouteQueryInfo(info, type, 4, &(uint32_t){fields[type]}));
    const aclError result = acltdtQueryQueueRoutes(info, out);
    CHECK_OK(acltdtDestroyQueueRouteQueryInfo(info));
    return result;
}

static size_t count_routes(int64_t mode, int64_t src, int64_t dst)
{
    acltdtQueueRouteList *list = acltdtCreateQueueRouteList();

    add_route(list, 1, 1);
    CHECK_OK(query(mode, src, dst, list));
    const size_t count = acltdtGetQueueRouteNum(list);
    for (size_t i = 0; i < count; i++) {
        CHECK(src == UNSET || field(list, i, ACL_TDT_QUEUE_ROUTE_SRC_UINT32) == src);
        CHECK(dst == UNSET || field(list, i, ACL_TDT_QUEUE_ROUTE_DST_UINT32) == dst);
        CHECK_EQ(field(list, i, ACL_TDT_QUEUE_ROUTE_STATUS_INT32), BOUND);
    }
    CHECK_OK(acltdtDestroyQueueRouteList(list));
    return count;
}

TEST(routes_lists_and_queries_check_their_arguments)
{
    acltdtQueueRouteList *list = acltdtCreateQueueRouteList();
    acltdtQueueRouteQueryInfo *info = acltdtCreateQueueRouteQueryInfo();
    acltdtQueueRoute *route = acltdtCreateQueueRoute(UINT32_MAX, 5);
    uint64_t value = 0;
    size_t size;

    FAILURE(acltdtBindQueueRoutes(list));
    FAILURE(acltdtUnbindQueueRoutes(list));
    PARAM(acltdtBindQueueRoutes(NULL));
    PARAM(acltdtGetQueueRoute(list, 0, route));
    PARAM(acltdtAddQueueRoute(list, NULL));
    PARAM(acltdtGetQueueRouteParam(route, 3, 4, &size, &value));
    PARAM(acltdtGetQueueRouteParam(route, ACL_TDT_QUEUE_ROUTE_SRC_UINT32, 3, &size, &value));
    CHECK_EQ(acltdtGetQueueRouteNum(NULL), 0);
    CHECK_OK(acltdtAddQueueRoute(list, route));
    CHECK_OK(acltdtAddQueueRoute(list, route));
    CHECK_EQ(acltdtGetQueueRouteNum(list), 2);
    CHECK_EQ(field(list, 1, ACL_TDT_QUEUE_ROUTE_SRC_UINT32), UINT32_MAX);
    CHECK_EQ(field(list, 1, ACL_TDT_QUEUE_ROUTE_STATUS_INT32), UNBOUND);

    PARAM(acltdtSetQueueRouteQueryInfo(info, 3, 4, &value));
    PARAM(acltdtSetQueueRouteQueryInfo(info, ACL_TDT_QUEUE_ROUTE_QUERY_MODE_ENUM, 2, &value));
    PARAM(acltdtSetQueueRouteQueryInfo(info, ACL_TDT_QUEUE_ROUTE_QUERY_MODE_ENUM, 8, &value));
    PARAM(query(UNSET, 0, 0, list));
    PARAM(query(3, 0, 0, list));
    PARAM(query(ACL_TDT_QUEUE_ROUTE_QUERY_SRC, UNSET, 0, list));
    PARAM(query(ACL_TDT_QUEUE_ROUTE_QUERY_DST, 0, UNSET, list));
    PARAM(query(ACL_TDT_QUEUE_ROUTE_QUERY_SRC_AND_DST, 0, UNSET, list));
    PARAM(query(ACL_TDT_QUEUE_ROUTE_QUERY_ABNORMAL, UNSET, UNSET, NULL));

    CHECK_OK(acltdtDestroyQueueRoute(route));
    CHECK_OK(acltdtDestroyQueueRouteList(list));
    CHECK_OK(acltdtDestroyQueueRouteQueryInfo(info));
    PARAM(acltdtDestroyQueueRoute(NULL));
    PARAM(acltdtDestroyQueueRouteList(NULL));
    PARAM(acltdtDestroyQueueRouteQueryInfo(NULL));
}

TEST(a_queue_is_a_source_or_a_destination_and_stays_while_it_is_either)
{
    const uint32_t a = make_queue(8), b = make_queue(8), c = make_queue(8), d = make_queue(8);

    CHECK_EQ(BIND(a, b), BOUND);
    CHECK_EQ(BIND(a, b), BOUND);
    CHECK_EQ(BIND(b, c), UNBOUND);
    CHECK_EQ(BIND(c, a), UNBOUND);
    CHECK_EQ(BIND(b, a), UNBOUND);
    CHECK_EQ(BIND(c, c), UNBOUND);
    CHECK_EQ(BIND(a, ABSENT_QUEUE), UNBOUND);
    CHECK_EQ(BIND(QUEUE_IDS, b), UNBOUND);
    CHECK_EQ(BIND(a, c), BOUND);
    CHECK_EQ(BIND(d, c), BOUND);
    CHECK_EQ(count_routes(ACL_TDT_QUEUE_ROUTE_QUERY_SRC, a, UNSET), 2);
    CHECK_EQ(count_routes(ACL_TDT_QUEUE_ROUTE_QUERY_DST, UNSET, c), 2);
    CHECK_EQ(count_routes(ACL_TDT_QUEUE_ROUTE_QUERY_SRC_AND_DST, a, b), 1);
    CHECK_EQ(count_routes(ACL_TDT_QUEUE_ROUTE_QUERY_SRC_AND_DST, d, b), 0);
    CHECK_EQ(count_routes(ACL_TDT_QUEUE_ROUTE_QUERY_SRC, UINT32_MAX, UNSET), 0);
    CHECK_EQ(count_routes(ACL_TDT_QUEUE_ROUTE_QUERY_ABNORMAL, UNSET, UNSET), 0);

    FAILURE(acltdtDestroyQueue(a));
    FAILURE(acltdtDestroyQueue(b));
    CHECK_EQ(UNBIND(a, b), UNBOUND);
    CHECK_EQ(UNBIND(a, b), UNBOUND);
    CHECK_EQ(UNBIND(ABSENT_QUEUE, ABSENT_QUEUE + 1), UNBOUND);
    CHECK_EQ(UNBIND(a, 8191), UNBOUND);
    CHECK_EQ(UNBIND(a, 8192), BOUND);
    CHECK_OK(acltdtDestroyQueue(b));
}

TEST(each_entry_is_bound_on_its_own_and_gets_its_status)
{
    const uint32_t a = make_queue(8), b = make_queue(8), c = make_queue(8);
    acltdtQueueRouteList *list = acltdtCreateQueueRouteList();

    add_route(list, a, b);
    add_route(list, b, c);
    add_route(list, a, c);
    FAILURE(acltdtBindQueueRoutes(list));
    for (size_t i = 0; i < 3; i++)
        CHECK_EQ(field(list, i, ACL_TDT_QUEUE_ROUTE_STATUS_INT32), i == 1 ? UNBOUND : BOUND);
    CHECK_EQ(count_routes(ACL_TDT_QUEUE_ROUTE_QUERY_SRC, a, UNSET), 2);
    CHECK_OK(acltdtUnbindQueueRoutes(list));
    CHECK_EQ(count_routes(ACL_TDT_QUEUE_ROUTE_QUERY_SRC, a, UNSET), 0);
    CHECK_OK(acltdtDestroyQueueRouteList(list));
}

TEST(binding_takes_the_right_to_manage)
{
    const uint32_t a = make_queue(8), b = make_queue(8);
    const uint32_t use = ACL_TDT_QUEUE_PERMISSION_DEQUEUE | ACL_TDT_QUEUE_PERMISSION_ENQUEUE;
    uint32_t rights;
    pid_t child;

    IN_CHILD (child) {
        CHECK_OK(acltdtAttachQueue(a, FOREVER, &rights));
        CHECK_OK(acltdtAttachQueue(b, FOREVER, &rights));
        CHECK_EQ(BIND(a, b), UNBOUND);
    }
    CHECK_OK(acltdtGrantQueue(a, child, use, 0));
    CHECK_OK(acltdtGrantQueue(b, child, use, 0));
    join_child(child);
}

TEST(every_destination_gets_every_message_over_the_same_data)
{
    const uint32_t source = make_queue(8), other = make_queue(8);
    const uint32_t left = make_queue(8), right = make_queue(8);
    acltdtBuf copies[2];

    CHECK_OK(put(source, 1, 0));
    CHECK_EQ(BIND(source, left), BOUND);
    expect_number(left, 1);
    CHECK_EQ(BIND(source, right), BOUND);
    CHECK_EQ(BIND(other, right), BOUND);
    CHECK_OK(acltdtEnqueue(source, make_buffer("shared"), 0));
    CHECK_OK(acltdtDequeue(left, &copies[0], FOREVER));
    CHECK_OK(acltdtDequeue(right, &copies[1], FOREVER));
    CHECK(copies[0] != copies[1] && data_of(copies[0]) == data_of(copies[1]));
    FAILURE(acltdtDequeue(source, &copies[0], 0));
    CHECK_OK(put(other, 2, 0));
    expect_number(right, 2);
}

TEST(a_full_destination_stalls_its_source_and_an_unbind_loses_nothing)
{
    const uint32_t source = make_queue(4), destination = make_queue(3);
    int accepted = 0;
    int number;

    CHECK_EQ(BIND(source, destination), BOUND);
    while (put(source, accepted, accepted < 5 ? FOREVER : 0) == ACL_SUCCESS)
        accepted++;
    CHECK_EQ(accepted, 5);
    for (int i = 0; i < 2; i++) {
        expect_number(destination, i);
        CHECK_OK(put(source, accepted++, FOREVER));
    }
    CHECK_EQ(UNBIND(source, destination), UNBOUND);
    for (int i = 2; i < accepted; i++) {
        CHECK_OK(take(i < 4 ? destination : source, &number, 0));
        CHECK_EQ(number, i);
    }
}
