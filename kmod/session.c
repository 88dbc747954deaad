// SPDX-License-Identifier: GPL-2.0 OR MIT
/* How sessions and their ends come and go. */

#include <linux/mm.h>
#include <linux/pid.h>
#include <linux/random.h>
#include <linux/sched/signal.h>
#include <linux/slab.h>

#include "account.h"
#include "bell.h"
#include "owner.h"
#include "session.h"
#include "table.h"
#include "trace.h"

struct hdc_end *hdc_end_alloc(struct inode *inode)
{
	struct hdc_end *end;
	int bell;

	end = kzalloc(sizeof(*end), GFP_KERNEL_ACCOUNT);
	if (!end)
		return NULL;

	mutex_init(&end->join_lock);
	for (bell = 0; bell < HDC_BELL_COUNT; bell++)
		init_waitqueue_head(&end->waiters[bell]);
	address_space_init_once(&end->view.mapping);
	end->view.mapping.host = inode;
	end->view.mapping.a_ops = &empty_aops;
	return end;
}

struct hdc_session *hdc_session_alloc(u64 region_size)
{
	struct hdc_session *session;
	int side, err;

	session = kzalloc(sizeof(*session), GFP_KERNEL_ACCOUNT);
	if (!session)
		return ERR_PTR(-ENOMEM);

	kref_init(&session->refs);
	spin_lock_init(&session->lock);
	get_random_bytes(session->secret, sizeof(session->secret));
	session->region_size = region_size;
	for (side = 0; side < HDC_SIDES; side++) {
		session->states[side] = HDC_END_ABSENT;
		hdc_region_init(&session->regions[side]);
	}

	err = hdc_table_add(session);
	if (err) {
		kfree(session);
		return ERR_PTR(err);
	}
	return session;
}

static void free_joined_end(struct hdc_end *end)
{
	put_pid(end->pid);
	free_page((unsigned long)end->status);
	hdc_account_put(end->view.account);
	kfree(end);
}

static void free_session(struct kref *refs)
{
	struct hdc_session *session = container_of(refs, struct hdc_session, refs);
	int side;

	hdc_table_remove(session);
	/* Either region may be charged to either end's account, so they go first. */
	for (side = 0; side < HDC_SIDES; side++)
		hdc_region_destroy(&session->regions[side]);
	for (side = 0; side < HDC_SIDES; side++)
		if (session->ends[side])
			free_joined_end(session->ends[side]);
	kfree(session);
}

void hdc_session_put(struct hdc_session *session)
{
	kref_put(&session->refs, free_session);
}

static int take_side(struct hdc_end *end, struct hdc_session *session)
{
	enum hdc_side side = end->side, peer_side = hdc_peer_side(end);
	struct hdc_account *account = end->view.account;

	lockdep_assert_held(&session->lock);
	if (session->ends[side])
		return -EBUSY;
	if (side == HDC_ATTACHER && session->states[HDC_CREATOR] != HDC_END_OPEN)
		return -EPIPE;
	/* What the creator has committed already would get past the check in commit. */
	if (side == HDC_ATTACHER && session->ends[HDC_CREATOR]->view.account != account &&
	    hdc_account_is_hoarding(account))
		return -EDQUOT;

	end->pid = get_pid(task_tgid(current));
	end->status->unique = session->unique;
	end->status->id = session->id;
	end->status->peer_state = session->states[peer_side];

	session->ends[side] = end;
	session->regions[side].writer = &end->view;
	hdc_region_set_reader(&session->regions[peer_side], &end->view);
	hdc_publish_state(session, side, HDC_END_OPEN);

	/* Pairs with hdc_end_session(). */
	smp_store_release(&end->session, session);
	return 0;
}

/* Makes @end the caller's. On success it takes over a reference to @session. */
int hdc_end_join(struct hdc_end *end, struct hdc_session *session, enum hdc_side side)
{
	int err;

	lockdep_assert_held(&end->join_lock);
	end->side = side;
	end->view.account = hdc_account_get_current();
	if (!end->view.account)
		return -ENOMEM;

	err = hdc_account_charge_end(end->view.account);
	if (err)
		goto put_account;

	end->status = (void *)get_zeroed_page(GFP_KERNEL_ACCOUNT);
	if (!end->status) {
		err = -ENOMEM;
		goto uncharge;
	}

	/* The owner cannot die before the side is taken: it is making this call. */
	err = hdc_owner_adopt(end);
	if (err)
		goto free_status;

	spin_lock(&session->lock);
	err = take_side(end, session);
	spin_unlock(&session->lock);
	if (err)
		goto disown;

	if (side == HDC_CREATOR)
		trace_hdc_create(end);
	else
		trace_hdc_attach(end);
	return 0;

disown:
	hdc_owner_disown(end);
free_status:
	free_page((unsigned long)end->status);
uncharge:
	hdc_account_uncharge_end(end->view.account);
put_account:
	hdc_account_put(end->view.account);
	return err;
}

/* Zero if @end is in a session and belongs to the caller. */
int hdc_end_check_caller(struct hdc_end *end)
{
	if (!hdc_end_session(end))
		return -ENOTCONN;
	return hdc_owner_is_current(end->owner) ? 0 : -EPERM;
}

/*
 * The last descriptor and the last mapping have gone, so nothing runs on this
 * end's behalf. The peer may still look at it, and read its region.
 */
void hdc_end_release(struct hdc_end *end)
{
	struct hdc_session *session = end->session;

	if (!session) {
		kfree(end);
		return;
	}

	hdc_owner_disown(end);
	hdc_leave(end, HDC_END_DEAD);
	hdc_drop_eventfds(end);
	hdc_region_bequeath(&session->regions[end->side]);
	hdc_account_uncharge_end(end->view.account);
	hdc_session_put(session);
}
