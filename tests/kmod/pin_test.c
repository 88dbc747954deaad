// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Pages that the kernel is asked to hold: by io_uring, for direct I/O, and with mlock(). */

#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "fixture.h"

/* Has the ring read @value into its buffer, at @to. */
static void store_through(const struct uring *ring, char *to, char value)
{
	int file = memfd_create("source", 0);

	CHECK_EQ(write(file, &value, 1), 1);
	CHECK_EQ(uring_transfer(ring, IORING_OP_READ_FIXED, file, to, 1), 1);
	close(file);
}

/* Has the ring write out the byte of its buffer at @from. */
static char load_through(const struct uring *ring, char *from)
{
	int file = memfd_create("sink", 0);
	char value;

	CHECK_EQ(uring_transfer(ring, IORING_OP_WRITE_FIXED, file, from, 1), 1);
	CHECK_EQ(pread(file, &value, 1, 0), 1);
	close(file);
	return value;
}

TEST(io_uring_registers_committed_pages_of_the_own_region)
{
	struct end a = create_end(), b = attach_end(a.fd);
	struct uring ring;

	CHECK_OK(raw_commit(a.fd, 0, REGION));
	ring = pin_buffer(a.own, REGION);
	store_through(&ring, a.own + REGION - 1, 'x');
	CHECK_EQ(b.peer[REGION - 1], 'x');
	a.own[0] = 'y';
	CHECK_EQ(load_through(&ring, a.own), 'y');
}

TEST(io_uring_registers_neither_a_hole_nor_the_peers_region)
{
	struct end a = create_end(), b = attach_end(a.fd);
	struct uring ring;

	commit_and_write(&a, 0, 'x');
	ring = pin_buffer(a.own, PAGE);
	CHECK_OK(uring_unpin(&ring));
	CHECK_EQ(uring_pin(&ring, a.own, 2 * PAGE), -EFAULT);
	CHECK_EQ(b.peer[0] + b.peer[PAGE], 'x');
	CHECK_EQ(uring_pin(&ring, b.peer, PAGE), -EFAULT);
	CHECK_EQ(uring_pin(&ring, b.peer + PAGE, PAGE), -EFAULT);
}

TEST(discard_parts_a_pinned_page_from_the_session)
{
	struct end a = create_end(), b = attach_end(a.fd);
	struct uring ring;

	commit_and_write(&a, 0, 'x');
	ring = pin_buffer(a.own, PAGE);
	CHECK_OK(raw_discard(a.fd, 0, PAGE));
	CHECK_EQ(load_through(&ring, a.own), 'x');
	store_through(&ring, a.own, 'y');
	CHECK_EQ(b.peer[0], 0);

	commit_and_write(&a, 0, 'z');
	CHECK_EQ(load_through(&ring, a.own), 'y');
	CHECK_EQ(b.peer[0], 'z');
}

/* Beside the module, on 9p, which hands the caller's pages to the device. tmpfs would copy. */
static int open_direct_file(void)
{
	char *module = strdup(getenv("HDC_MODULE"));
	char path[4096];
	int fd;

	snprintf(path, sizeof(path), "%s/direct-XXXXXX", dirname(module));
	free(module);
	fd = mkostemp(path, O_DIRECT);
	CHECK(fd >= 0);
	CHECK_OK(unlink(path));
	return fd;
}

TEST(direct_io_writes_from_either_region_and_reads_into_the_own)
{
	struct end a = create_end(), b = attach_end(a.fd);
	int file = open_direct_file();

	commit_and_write(&a, 0, 'a');
	commit_and_write(&b, 0, 'b');
	CHECK_EQ(write(file, a.own, PAGE), PAGE);
	/* A committed page, and a hole. */
	CHECK_EQ(write(file, a.peer, 2 * PAGE), 2 * PAGE);

	CHECK_OK(raw_commit(a.fd, PAGE, 3 * PAGE));
	a.own[3 * PAGE] = 'x';
	CHECK_EQ(pread(file, a.own + PAGE, 3 * PAGE, 0), 3 * PAGE);
	CHECK_EQ(b.peer[PAGE], 'a');
	CHECK_EQ(b.peer[2 * PAGE], 'b');
	CHECK_EQ(b.peer[3 * PAGE], 0);

	CHECK_EQ(pread(file, a.own + 4 * PAGE, PAGE, 0) < 0 ? errno : 0, EFAULT);
	CHECK_EQ(pread(file, a.peer + PAGE, PAGE, 0) < 0 ? errno : 0, EFAULT);
	CHECK_EQ(a.peer[PAGE], 0);
}

static long locked_kib(void)
{
	return atol(strstr(read_text("/proc/self/status"), "VmLck:") + strlen("VmLck:"));
}

TEST(mlock_locks_nothing_and_reports_the_own_regions_holes)
{
	struct end a = create_end();

	commit_and_write(&a, 0, 'x');
	CHECK_OK(mlock(a.own, PAGE));
	CHECK_OK(mlock(a.peer, REGION));
	CHECK_EQ(mlock(a.own, REGION) ? errno : 0, ENOMEM);
	CHECK_EQ(locked_kib(), 0);
	CHECK_EQ(user_info().used_bytes, PAGE);
}

TEST(sessions_from_before_and_after_mlockall_work)
{
	struct end a = create_end(), b;

	commit_and_write(&a, 1, 'a');
	CHECK_OK(mlockall(MCL_CURRENT | MCL_FUTURE));
	b = attach_end(a.fd);
	CHECK_EQ(user_info().used_bytes, PAGE);

	commit_and_write(&b, 1, 'b');
	CHECK_EQ(a.peer[PAGE], 'b');
	CHECK_EQ(b.peer[PAGE], 'a');
	CHECK_OK(raw_discard(a.fd, 0, REGION));
	CHECK_EQ(b.peer[PAGE], 0);
}

TEST(under_mcl_future_each_mapping_must_fit_the_limit_but_uses_none_of_it)
{
	struct rlimit limit = { REGION / 2, REGION / 2 };
	int fd = create_end().fd;

	CHECK_OK(setrlimit(RLIMIT_MEMLOCK, &limit));
	become(ALICE);
	CHECK_OK(mlockall(MCL_FUTURE));
	CHECK(mmap(NULL, REGION, PROT_READ, MAP_SHARED, fd, HDC_MMAP_PEER) == MAP_FAILED);
	CHECK_EQ(errno, EAGAIN);
	map_area(fd, HDC_MMAP_PEER, REGION / 2, PROT_READ);
	map_area(fd, HDC_MMAP_OWN, REGION / 2, PROT_READ | PROT_WRITE);
	CHECK_EQ(locked_kib(), 0);
}
