/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef HDC_SESSION_H
#define HDC_SESSION_H

#include <linux/kref.h>
#include <linux/wait.h>

#include "hdc.h"
#include "region.h"

enum hdc_side {
	HDC_CREATOR,
	HDC_ATTACHER,
	HDC_SIDES
};

/* Event numbers are the bits of HDC_NOTIFY_*; the bells come first. */
enum hdc_event {
	HDC_EVENT_CLOSE = HDC_BELL_COUNT,
	HDC_EVENT_DEATH,
	HDC_EVENTS
};

/**
 * struct hdc_end - an open file of the device
 * @join_lock: serialises attempts to join a session
 * @session: set once; hdc_end_session() reads it. From then on the session
 *	owns this structure, which so outlives its file for the peer's sake.
 * @side: which end of the session this is
 * @view: its mappings and its user
 * @pid: the process that joined
 * @owner: that process's address space, until the file is released
 * @owner_node: in the owner's list, under the owner's lock
 * @status: the page that the owner maps, written under the session's lock
 * @acked: the counts that poll compares with, written under the session's lock
 * @eventfds: for each event, under the session's lock
 * @waiters: for each bell, both the sleepers and the pollers
 */
struct hdc_end {
	struct mutex join_lock;		/* outermost */
	struct hdc_session *session;
	enum hdc_side side;
	struct hdc_view view;
	struct pid *pid;
	struct hdc_owner *owner;
	struct list_head owner_node;
	struct hdc_status_page *status;
	u32 acked[HDC_BELL_COUNT];
	struct eventfd_ctx *eventfds[HDC_EVENTS];
	wait_queue_head_t waiters[HDC_BELL_COUNT];
};

/**
 * struct hdc_session - two ends and their memory
 * @refs: one for each end whose file is open, or that is joining
 * @id: its slot in the table
 * @unique: tells it from the other sessions that use the slot
 * @secret: the part of its key that cannot be guessed
 * @region_size: bytes in each region
 * @lock: guards changes to @ends and @states, and the ends' bells
 * @ends: by side; each is set once
 * @states: HDC_END_*, by side; waiters read them without the lock
 * @regions: by the side that writes
 */
struct hdc_session {
	struct kref refs;
	u32 id;
	u64 unique;
	u64 secret[2];
	u64 region_size;
	spinlock_t lock;	/* inside the table's lock and an owner's */
	struct hdc_end *ends[HDC_SIDES];
	u32 states[HDC_SIDES];
	struct hdc_region regions[HDC_SIDES];
};

/* The session that @end has joined, or NULL. */
static inline struct hdc_session *hdc_end_session(struct hdc_end *end)
{
	/* Pairs with take_side(). */
	return smp_load_acquire(&end->session);
}

static inline enum hdc_side hdc_peer_side(const struct hdc_end *end)
{
	return end->side == HDC_CREATOR ? HDC_ATTACHER : HDC_CREATOR;
}

struct hdc_session *hdc_session_alloc(u64 region_size);
void hdc_session_put(struct hdc_session *session);

struct hdc_end *hdc_end_alloc(struct inode *inode);
int hdc_end_join(struct hdc_end *end, struct hdc_session *session, enum hdc_side side);
int hdc_end_check_caller(struct hdc_end *end);
void hdc_end_release(struct hdc_end *end);

#endif /* HDC_SESSION_H */
