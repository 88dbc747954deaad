/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef HDC_TABLE_H
#define HDC_TABLE_H

#include "session.h"

void hdc_table_init(void);
void hdc_table_exit(void);

int hdc_table_add(struct hdc_session *session);
void hdc_table_remove(struct hdc_session *session);
struct hdc_session *hdc_table_get(u32 id, u64 unique);

int hdc_table_alive(struct hdc_alive_args *args);
int hdc_table_list(struct hdc_list_args *args);

#endif /* HDC_TABLE_H */
