/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Enough of io_uring for one registered buffer. Each call returns a negative errno on failure. */
#ifndef HDC_TESTS_URING_H
#define HDC_TESTS_URING_H

#include <linux/io_uring.h>
#include <stddef.h>

struct uring {
	int fd;
	struct io_uring_params params;
	char *queues;
	struct io_uring_sqe *request;
};

int uring_open(struct uring *ring);
int uring_pin(const struct uring *ring, void *buffer, size_t size);
int uring_unpin(const struct uring *ring);

/* Runs IORING_OP_READ_FIXED or IORING_OP_WRITE_FIXED, and returns its result. */
int uring_transfer(const struct uring *ring, __u8 opcode, int fd, void *buffer, size_t size);

#endif /* HDC_TESTS_URING_H */
