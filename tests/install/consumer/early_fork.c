// SPDX-License-Identifier: GPL-2.0 OR MIT
// Forks before main. The child must be refused the handle that it inherits.
#include <errno.h>
#include <hdc/hdc.h>
#include <sys/wait.h>
#include <unistd.h>

static int status = 1;

__attribute__((constructor)) static void fork_early(void)
{
    hdc_listener *listener;
    hdc_session *session;
    if (hdc_listen("early-fork", NULL, &listener) < 0)
        return;
    if (fork() == 0)
        _exit(hdc_accept(listener, 0, &session) != -EBADF);
    wait(&status);
}

int main(void)
{
    return status != 0;
}
