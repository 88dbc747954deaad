// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The table of sessions. It holds no references, but none is freed while its lock is held. */

#include <linux/capability.h>
#include <linux/cred.h>
#include <linux/pid.h>
#include <linux/sched/signal.h>
#include <linux/timekeeping.h>
#include <linux/uaccess.h>

#include "account.h"
#include "table.h"

static DEFINE_XARRAY_ALLOC(sessions);
static atomic64_t last_unique;

/*
 * Making a session takes more than a nanosecond, so a count that starts at the
 * clock stays behind it, and the next load of the module starts beyond it.
 */
void __init hdc_table_init(void)
{
	atomic64_set(&last_unique, ktime_get_boottime_ns());
}

void __exit hdc_table_exit(void)
{
	WARN_ON(!xa_empty(&sessions));
}

int hdc_table_add(struct hdc_session *session)
{
	session->unique = atomic64_inc_return(&last_unique);
	return xa_alloc(&sessions, &session->id, session, xa_limit_31b, GFP_KERNEL);
}

void hdc_table_remove(struct hdc_session *session)
{
	xa_erase(&sessions, session->id);
}

static struct hdc_session *find_session(u32 id, u64 unique)
{
	struct hdc_session *session = xa_load(&sessions, id);

	lockdep_assert_held(&sessions.xa_lock);
	return session && session->unique == unique ? session : NULL;
}

/* Returns a new reference, or NULL if the session has gone. */
struct hdc_session *hdc_table_get(u32 id, u64 unique)
{
	struct hdc_session *session;

	xa_lock(&sessions);
	session = find_session(id, unique);
	if (session && !kref_get_unless_zero(&session->refs))
		session = NULL;
	xa_unlock(&sessions);
	return session;
}

int hdc_table_alive(struct hdc_alive_args *args)
{
	struct hdc_session *session;
	int err = -ESTALE;

	xa_lock(&sessions);
	session = find_session(args->id, args->unique);
	if (session) {
		spin_lock(&session->lock);
		memcpy(args->state, session->states, sizeof(args->state));
		spin_unlock(&session->lock);
		err = 0;
	}
	xa_unlock(&sessions);
	return err;
}

/* Fills in @entry, and returns whether the caller may see it. */
static bool describe(struct hdc_session *session, bool see_all, struct hdc_session_entry *entry)
{
	bool visible = false;
	int side;

	*entry = (struct hdc_session_entry){ .unique = session->unique, .id = session->id };

	spin_lock(&session->lock);
	for (side = 0; side < HDC_SIDES; side++) {
		struct hdc_end_entry *out = &entry->ends[side];
		struct hdc_end *end = session->ends[side];

		out->state = session->states[side];
		out->uid = U32_MAX;
		if (!end)
			continue;
		out->committed_bytes = PFN_PHYS(READ_ONCE(session->regions[side].committed));
		out->pid = pid_vnr(end->pid);
		out->uid = from_kuid_munged(current_user_ns(), end->view.account->uid);
		if (see_all || uid_eq(end->view.account->uid, current_euid()))
			visible = true;
	}
	spin_unlock(&session->lock);
	return visible;
}

int hdc_table_list(struct hdc_list_args *args)
{
	struct hdc_session_entry __user *entries = u64_to_user_ptr(args->entries);
	bool see_all = ns_capable_noaudit(&init_user_ns, CAP_SYS_ADMIN);
	unsigned long id = args->next_id;
	u32 filled = 0;

	while (filled < args->count) {
		struct hdc_session_entry entry;
		struct hdc_session *session;
		bool visible;

		xa_lock(&sessions);
		session = xa_find(&sessions, &id, ULONG_MAX, XA_PRESENT);
		visible = session && describe(session, see_all, &entry);
		xa_unlock(&sessions);
		if (!session)
			break;

		if (visible && copy_to_user(&entries[filled++], &entry, sizeof(entry)))
			return -EFAULT;
		args->next_id = ++id;

		if (fatal_signal_pending(current))
			return -EINTR;
		cond_resched();
	}
	args->count = filled;
	return 0;
}
