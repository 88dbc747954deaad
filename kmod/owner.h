/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef HDC_OWNER_H
#define HDC_OWNER_H

#include <linux/types.h>

struct hdc_end;
struct hdc_owner;

int hdc_owner_adopt(struct hdc_end *end);
void hdc_owner_disown(struct hdc_end *end);
bool hdc_owner_is_current(const struct hdc_owner *owner);
void hdc_owners_exit(void);

#endif /* HDC_OWNER_H */
