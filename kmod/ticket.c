// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * The right to attach, as a descriptor to pass on.
 *
 * A ticket names its session and holds no reference to it, so whoever keeps
 * one keeps nothing charged to the creator's quotas.
 */

#include <linux/anon_inodes.h>
#include <linux/file.h>
#include <linux/module.h>
#include <linux/slab.h>

#include "table.h"
#include "ticket.h"

struct hdc_ticket {
	u64 unique;
	u32 id;
};

static int ticket_release(struct inode *inode, struct file *file)
{
	kfree(file->private_data);
	return 0;
}

static const struct file_operations ticket_fops = {
	.owner = THIS_MODULE,
	.release = ticket_release,
};

/* Returns a new descriptor. */
int hdc_ticket_issue(struct hdc_end *end)
{
	struct hdc_session *session = hdc_end_session(end);
	struct hdc_ticket *ticket;
	int fd;

	if (!session)
		return -ENOTCONN;
	if (end->side != HDC_CREATOR)
		return -EINVAL;

	ticket = kmalloc(sizeof(*ticket), GFP_KERNEL_ACCOUNT);
	if (!ticket)
		return -ENOMEM;
	ticket->unique = session->unique;
	ticket->id = session->id;

	fd = anon_inode_getfd("[hdc-ticket]", &ticket_fops, ticket, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		kfree(ticket);
	return fd;
}

/* Returns a new reference. */
struct hdc_session *hdc_ticket_get_session(int fd)
{
	struct hdc_session *session = ERR_PTR(-EINVAL);
	struct file *file = fget(fd);

	if (!file)
		return ERR_PTR(-EBADF);

	if (file->f_op == &ticket_fops) {
		const struct hdc_ticket *ticket = file->private_data;

		session = hdc_table_get(ticket->id, ticket->unique) ?: ERR_PTR(-EPIPE);
	}
	fput(file);
	return session;
}
