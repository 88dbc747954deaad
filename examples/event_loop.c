// SPDX-License-Identifier: GPL-2.0 OR MIT
/* One thread serves many clients from an epoll loop, through one descriptor. One client crashes. */
#include <errno.h>
#include <hdc/cq.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/wait.h>
#include <unistd.h>

enum { CLIENTS = 8, REQUESTS = 100, BATCH = 16 };

struct server {
    hdc_listener *listener;
    hdc_cq *cq;
    int answered;
    int closed;
    int died;
};

static ssize_t check(ssize_t result)
{
    if (result < 0) {
        fprintf(stderr, "event_loop: %s\n", hdc_last_error());
        exit(EXIT_FAILURE);
    }
    return result;
}

static int client(const char *name, int crash)
{
    hdc_session *session;

    check(hdc_connect(name, NULL, HDC_FOREVER, &session));
    for (int number = 0, square; number < REQUESTS; number++) {
        check(hdc_send(session, &number, sizeof number, HDC_FOREVER));
        check(hdc_recv(session, &square, sizeof square, HDC_FOREVER));
        if (square != number * number)
            return EXIT_FAILURE;
    }
    if (crash)
        raise(SIGKILL);
    hdc_session_close(session);
    return EXIT_SUCCESS;
}

/* A session's cookie is its handle. */
static void handle(struct server *server, const struct hdc_completion *news)
{
    hdc_session *session = (hdc_session *)(uintptr_t)news->cookie;
    int number;

    if (news->events & HDC_CQ_CONNECTION)
        while (hdc_accept(server->listener, 0, &session) == 0)
            check(hdc_cq_add_session(server->cq, session, (uintptr_t)session));

    /* Each client waits for its answer, so there is always room for that. */
    if ((news->events & HDC_CQ_DATA) && hdc_recv(session, &number, sizeof number, 0) > 0) {
        const int square = number * number;
        server->answered += hdc_send(session, &square, sizeof square, 0) == 0;
    }

    if (news->events & HDC_CQ_ENDED) {
        server->closed += news->status == -EPIPE;
        server->died += news->status == -ECONNRESET;
        hdc_session_close(session);
    }
}

int main(void)
{
    struct server server = {0};
    struct epoll_event event = {.events = EPOLLIN};
    struct hdc_completion news[BATCH];
    char name[32];

    snprintf(name, sizeof name, "event-loop-%d", getpid());
    check(hdc_listen(name, NULL, &server.listener));
    for (int i = 0; i < CLIENTS; i++)
        if (fork() == 0)
            return client(name, i == 0);

    check(hdc_cq_open(NULL, &server.cq));
    check(hdc_cq_add_listener(server.cq, server.listener, 0));
    const int epoll = epoll_create1(EPOLL_CLOEXEC);
    epoll_ctl(epoll, EPOLL_CTL_ADD, (int)check(hdc_cq_fd(server.cq)), &event);

    while (server.closed + server.died < CLIENTS && epoll_wait(epoll, &event, 1, -1) == 1)
        for (ssize_t count; (count = hdc_cq_poll(server.cq, news, BATCH, 0)) > 0;)
            for (ssize_t i = 0; i < count; i++)
                handle(&server, &news[i]);

    close(epoll);
    hdc_cq_close(server.cq);
    hdc_listener_close(server.listener);

    int satisfied = 0;
    for (int status; wait(&status) > 0;)
        satisfied += status == 0;
    printf("%d answers; %d clients closed and %d died\n", server.answered, server.closed,
           server.died);
    return server.answered == CLIENTS * REQUESTS && server.died == 1 && satisfied == CLIENTS - 1
               ? EXIT_SUCCESS
               : EXIT_FAILURE;
}
