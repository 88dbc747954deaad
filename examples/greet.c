// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <hdc/hdc.h>
#include <unistd.h>

int main(void)
{
    hdc_listener *listener;
    hdc_session *session;
    char text[64];
    if (hdc_listen("greeter", NULL, &listener) < 0)
        return 1;
    if (fork() == 0)
        return hdc_connect("greeter", NULL, HDC_FOREVER, &session) < 0 ||
               hdc_send(session, "hello\n", 6, HDC_FOREVER) < 0;
    return hdc_accept(listener, HDC_FOREVER, &session) < 0 ||
           hdc_recv(session, text, sizeof text, HDC_FOREVER) != 6 || write(1, text, 6) != 6;
}
