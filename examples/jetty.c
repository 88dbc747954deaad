// SPDX-License-Identifier: GPL-2.0 OR MIT
/* A producer streams numbered messages to a consumer. Each keeps several requests in flight. */
#include <hdc/jetty.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

enum { DEPTH = 16, MESSAGES = 10000 };

static ssize_t check(ssize_t result)
{
    if (result < 0) {
        fprintf(stderr, "jetty: %s\n", hdc_last_error());
        exit(EXIT_FAILURE);
    }
    return result;
}

static int produce(const char *name)
{
    hdc_session *session;
    hdc_jetty *jetty;
    uint64_t numbers[DEPTH];
    struct hdc_completion done[DEPTH];
    uint64_t posted = 0;

    check(hdc_connect(name, NULL, HDC_FOREVER, &session));
    check(hdc_jetty_open(session, NULL, &jetty));
    for (uint64_t completed = 0; completed < MESSAGES;) {
        /* Sends complete in order, so the oldest buffer is the first to be free again. */
        for (; posted < MESSAGES && posted - completed < DEPTH; posted++) {
            numbers[posted % DEPTH] = posted;
            const struct hdc_send_request send = {&numbers[posted % DEPTH], sizeof posted, posted};
            check(hdc_jetty_post_send(jetty, &send, 1));
        }
        const ssize_t count = check(hdc_jetty_poll(jetty, done, DEPTH, HDC_FOREVER));
        for (ssize_t i = 0; i < count; i++)
            if (done[i].status != 0 || done[i].request != completed++)
                return EXIT_FAILURE;
    }
    hdc_jetty_close(jetty);
    return EXIT_SUCCESS;
}

/* Returns how many messages came in order. */
static uint64_t consume(hdc_jetty *jetty)
{
    uint64_t numbers[DEPTH];
    struct hdc_recv_request receives[DEPTH];
    struct hdc_completion done[DEPTH];
    uint64_t in_order = 0;
    ssize_t count;

    for (uint64_t i = 0; i < DEPTH; i++)
        receives[i] = (struct hdc_recv_request){&numbers[i], sizeof numbers[i], i};
    check(hdc_jetty_post_recv(jetty, receives, DEPTH));

    /* After the producer's close, the remaining receives end with -EPIPE, and then the poll. */
    while ((count = hdc_jetty_poll(jetty, done, DEPTH, HDC_FOREVER)) > 0) {
        for (ssize_t i = 0; i < count && done[i].status == 0; i++) {
            in_order += numbers[done[i].request] == in_order;
            check(hdc_jetty_post_recv(jetty, &receives[done[i].request], 1));
        }
    }
    return in_order;
}

int main(void)
{
    hdc_listener *listener;
    hdc_session *session;
    hdc_jetty *jetty;
    char name[32];
    int status;

    snprintf(name, sizeof name, "jetty-%d", getpid());
    check(hdc_listen(name, NULL, &listener));
    if (fork() == 0)
        return produce(name);

    check(hdc_accept(listener, HDC_FOREVER, &session));
    hdc_listener_close(listener);
    check(hdc_jetty_open(session, NULL, &jetty));
    const uint64_t in_order = consume(jetty);
    hdc_jetty_close(jetty);

    printf("%d messages came in order\n", (int)in_order);
    return wait(&status) > 0 && status == 0 && in_order == MESSAGES ? EXIT_SUCCESS : EXIT_FAILURE;
}
