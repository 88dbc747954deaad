/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef HDC_TICKET_H
#define HDC_TICKET_H

#include "session.h"

int hdc_ticket_issue(struct hdc_end *end);
int hdc_ticket_get_key(struct hdc_end *end, struct hdc_key_args *key);
int hdc_ticket_redeem(const struct hdc_key_args *key);
struct hdc_session *hdc_ticket_get_session(int fd);

#endif /* HDC_TICKET_H */
