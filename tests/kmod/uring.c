// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <errno.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include "uring.h"

static void *map_page(int fd, off_t offset)
{
	return mmap(NULL, getpagesize(), PROT_READ | PROT_WRITE, MAP_SHARED, fd, offset);
}

/* With one entry, both queues fit in a page, and the request is always number 0. */
int uring_open(struct uring *ring)
{
	*ring = (struct uring){};
	ring->fd = syscall(SYS_io_uring_setup, 1, &ring->params);
	if (ring->fd < 0)
		return -errno;

	ring->queues = map_page(ring->fd, IORING_OFF_SQ_RING);
	ring->request = map_page(ring->fd, IORING_OFF_SQES);
	return ring->queues == MAP_FAILED || ring->request == MAP_FAILED ? -errno : 0;
}

static int uring_register(const struct uring *ring, int opcode, void *args, int count)
{
	return syscall(SYS_io_uring_register, ring->fd, opcode, args, count) ? -errno : 0;
}

int uring_pin(const struct uring *ring, void *buffer, size_t size)
{
	struct iovec range = { buffer, size };

	return uring_register(ring, IORING_REGISTER_BUFFERS, &range, 1);
}

int uring_unpin(const struct uring *ring)
{
	return uring_register(ring, IORING_UNREGISTER_BUFFERS, NULL, 0);
}

/* The queues change only while this thread is in the kernel, so it needs no barriers. */
int uring_transfer(const struct uring *ring, __u8 opcode, int fd, void *buffer, size_t size)
{
	struct io_uring_cqe *results = (void *)(ring->queues + ring->params.cq_off.cqes);
	__u32 *submitted = (void *)(ring->queues + ring->params.sq_off.tail);
	__u32 *reaped = (void *)(ring->queues + ring->params.cq_off.head);

	*ring->request = (struct io_uring_sqe){
		.opcode = opcode, .fd = fd, .addr = (uintptr_t)buffer, .len = size,
	};
	++*submitted;
	if (syscall(SYS_io_uring_enter, ring->fd, 1, 1, IORING_ENTER_GETEVENTS, NULL, 0) < 0)
		return -errno;
	return results[(*reaped)++ % ring->params.cq_entries].res;
}
