// SPDX-License-Identifier: GPL-2.0 OR MIT
/* A child process fills a buffer, and a route hands it to two queues of its parent uncopied. */
#include <acl/acl.h>
#include <acl/acl_tdt_queue.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define CHECK(call) check(call, #call)

enum { TIMEOUT_MS = 30000 };

static const char frame[] = "frame 1";

static void check(aclError result, const char *call)
{
    if (result != ACL_SUCCESS) {
        fprintf(stderr, "ascend_queue: %s failed with %d\n", call, result);
        exit(EXIT_FAILURE);
    }
}

static void produce(uint32_t source)
{
    uint32_t permission;
    acltdtBuf buf;
    void *data;
    size_t size;

    CHECK(acltdtAttachQueue(source, TIMEOUT_MS, &permission));
    CHECK(acltdtAllocBuf(sizeof frame, ACL_TDT_NORMAL_MEM, &buf));
    CHECK(acltdtGetBufData(buf, &data, &size));
    memcpy(data, frame, size);
    CHECK(acltdtSetBufDataLen(buf, size));
    CHECK(acltdtEnqueue(source, buf, TIMEOUT_MS));
}

static int consume(uint32_t queue)
{
    acltdtBuf buf;
    void *data;
    size_t size;

    CHECK(acltdtDequeue(queue, &buf, TIMEOUT_MS));
    CHECK(acltdtGetBufData(buf, &data, &size));
    printf("queue %u has: %s\n", queue, (const char *)data);
    const int right = strcmp(data, frame) == 0;
    CHECK(acltdtFreeBuf(buf));
    return right;
}

int main(void)
{
    uint32_t source;
    uint32_t destinations[2];
    int status;

    CHECK(aclInit(NULL));
    CHECK(acltdtCreateQueue(NULL, &source));
    const pid_t child = fork();
    if (child == 0) {
        produce(source);
        return EXIT_SUCCESS;
    }

    acltdtQueueRouteList *routes = acltdtCreateQueueRouteList();
    for (int i = 0; i < 2; i++) {
        CHECK(acltdtCreateQueue(NULL, &destinations[i]));
        acltdtQueueRoute *route = acltdtCreateQueueRoute(source, destinations[i]);
        CHECK(acltdtAddQueueRoute(routes, route));
        CHECK(acltdtDestroyQueueRoute(route));
    }
    CHECK(acltdtBindQueueRoutes(routes));
    CHECK(acltdtGrantQueue(source, child, ACL_TDT_QUEUE_PERMISSION_ENQUEUE, 0));
    const int right = consume(destinations[0]) && consume(destinations[1]);

    CHECK(acltdtUnbindQueueRoutes(routes));
    CHECK(acltdtDestroyQueueRouteList(routes));
    CHECK(acltdtDestroyQueue(source));
    for (int i = 0; i < 2; i++)
        CHECK(acltdtDestroyQueue(destinations[i]));
    CHECK(aclFinalize());
    return wait(&status) > 0 && status == 0 && right ? EXIT_SUCCESS : EXIT_FAILURE;
}
