// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Two processes meet by name and exchange one message each way. */
#include <hdc/hdc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static ssize_t check(ssize_t result)
{
    if (result < 0) {
        fprintf(stderr, "hello: %s\n", hdc_last_error());
        exit(EXIT_FAILURE);
    }
    return result;
}

static int client(const char *name)
{
    hdc_session *session;
    char reply[64];

    check(hdc_connect(name, NULL, HDC_FOREVER, &session));
    check(hdc_send(session, "hello", 5, HDC_FOREVER));
    const ssize_t size = check(hdc_recv(session, reply, sizeof reply, HDC_FOREVER));
    hdc_session_close(session);

    printf("the server says: %.*s\n", (int)size, reply);
    return size == 5 && memcmp(reply, "hello", 5) == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}

int main(void)
{
    hdc_listener *listener;
    hdc_session *session;
    char name[32];
    char message[64];
    int status;

    snprintf(name, sizeof name, "hello-%d", getpid());
    check(hdc_listen(name, NULL, &listener));
    if (fork() == 0)
        return client(name);

    check(hdc_accept(listener, HDC_FOREVER, &session));
    const ssize_t size = check(hdc_recv(session, message, sizeof message, HDC_FOREVER));
    check(hdc_send(session, message, (size_t)size, HDC_FOREVER));
    hdc_session_close(session);
    hdc_listener_close(listener);

    return wait(&status) > 0 && status == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
