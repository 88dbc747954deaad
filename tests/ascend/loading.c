// SPDX-License-Identifier: GPL-2.0 OR MIT
/* This program links none of the libraries, and loads each by its path from another directory. */
#include "abi.h"
#include "fixture.h"

#include <dlfcn.h>
#include <limits.h>

#define CALL(library, name) (__extension__(__typeof__(name) *) symbol(library, #name))

static void *load(const char *name)
{
    char path[PATH_MAX];

    CHECK_OK(chdir("/"));
    snprintf(path, sizeof path, "%s/%s", ASCEND_DIR, name);
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    CHECK(library);
    return library;
}

static void *symbol(void *library, const char *name)
{
    void *address = dlsym(library, name);

    CHECK(address);
    return address;
}

TEST(the_hal_opens_nothing_until_it_is_used_and_survives_dlclose)
{
    const int descriptors = open_descriptors();
    void *hal = load("libascend_hal.so");
    HDC_SESSION session;
    HDC_SERVER server;
    HDC_CLIENT client;
    pid_t child;

    CHECK_EQ(open_descriptors(), descriptors);
    CHECK_OK(CALL(hal, drvHdcServerCreate)(0, 0, &server));
    CHECK_OK(dlclose(hal));
    IN_CHILD (child) {
        hal = load("libascend_hal.so");
        CHECK_OK(CALL(hal, drvHdcClientCreate)(&client, 1, 0, 0));
        CHECK_OK(CALL(hal, drvHdcSessionConnect)(0, 0, client, &session));
    }
    CHECK_OK(CALL(load("libascend_hal.so"), drvHdcSessionAccept)(server, &session));
    join_child(child);
}

TEST(each_queue_library_works_alone_and_they_share_buffers)
{
    void *runtime = load("libascendcl.so");
    aclrtMbuf buf;
    uint32_t qid;

    CHECK_OK(CALL(runtime, aclrtAllocBuf)(&buf, 1));
    void *queues = load("libacl_tdt_queue.so");
    CHECK_OK(CALL(queues, acltdtCreateQueue)(NULL, &qid));
    CHECK_OK(CALL(queues, acltdtEnqueue)(qid, buf, 0));
    CHECK_OK(CALL(queues, acltdtDequeue)(qid, &buf, 0));
    CHECK_OK(CALL(runtime, aclrtFreeBuf)(buf));
}
