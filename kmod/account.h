/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef HDC_ACCOUNT_H
#define HDC_ACCOUNT_H

#include <linux/kref.h>
#include <linux/spinlock.h>
#include <linux/uidgid.h>

struct hdc_info_args;
struct page;

/**
 * struct hdc_account - what one user holds
 * @refs: one for each end of the user's in a session that still exists
 * @node: in the table of accounts
 * @uid: the effective user
 * @blank: a page of zeros, which the user sees where a peer has committed nothing
 * @lock: guards the three counts
 * @ends: ends whose files are open
 * @pages: pages that the user has committed
 * @inherited: pages that other users have left behind for this one to read
 */
struct hdc_account {
	struct kref refs;
	struct hlist_node node;
	kuid_t uid;
	struct page *blank;
	spinlock_t lock;	/* innermost */
	unsigned int ends;
	unsigned long pages;
	unsigned long inherited;
};

void hdc_accounts_init(void);
void hdc_accounts_exit(void);

struct hdc_account *hdc_account_get_current(void);
void hdc_account_put(struct hdc_account *account);
void hdc_account_report_current(struct hdc_info_args *info);

int hdc_account_charge_end(struct hdc_account *account);
void hdc_account_uncharge_end(struct hdc_account *account);
int hdc_account_charge_pages(struct hdc_account *account, unsigned long count);
void hdc_account_uncharge_pages(struct hdc_account *account, unsigned long count);

void hdc_account_inherit(struct hdc_account *account, long count);
bool hdc_account_is_hoarding(struct hdc_account *account);

#endif /* HDC_ACCOUNT_H */
