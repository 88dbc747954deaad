// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Who pays for ends and pages. */

#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "fixture.h"

#define MIB	(1024 * 1024LL)
#define CGROUP	"/sys/fs/cgroup/hdc-selftest"

static int create_large(void)
{
	struct hdc_open_args out;
	int fd = open_device();

	CHECK_OK(raw_create(fd, HDC_REGION_MAX, &out));
	return fd;
}

/* A session whose creator has filled its region and gone. Returns the reader. */
static struct end leave_a_region(uid_t writer_uid, uid_t reader_uid)
{
	struct end writer, reader;

	become(writer_uid);
	writer = create_end();
	CHECK_OK(raw_commit(writer.fd, 0, REGION));
	writer.own[0] = 'x';
	become(reader_uid);
	reader = attach_end(writer.fd);
	release_end(&writer);
	return reader;
}

TEST(the_quota_of_ends_stops_only_its_user)
{
	struct hdc_open_args out;
	struct end first, second;
	int fd = open_device();

	write_number(MAX_ENDS, 2);
	become(ALICE);
	first = create_end();
	second = create_end();
	CHECK_EQ(raw_create(fd, REGION, &out), -EDQUOT);
	CHECK_EQ(raw_attach(fd, first.fd, &out), -EDQUOT);
	CHECK_EQ(first.status->peer_state, HDC_END_ABSENT);

	become(BOB);
	attach_end(second.fd);
	become(ALICE);
	release_end(&second);
	CHECK_OK(raw_attach(fd, first.fd, &out));
}

TEST(the_quota_of_bytes_stops_only_its_user)
{
	struct end a, b;

	write_number(MAX_BYTES, 4 * PAGE);
	become(BOB);
	b = create_end();
	become(ALICE);
	a = attach_end(b.fd);

	CHECK_OK(raw_commit(a.fd, PAGE, 3 * PAGE));
	CHECK_EQ(raw_commit(a.fd, 0, 5 * PAGE), -EDQUOT);
	CHECK_EQ(raw_commit(create_large(), 0, HDC_REGION_MAX), -EDQUOT);
	CHECK_EQ(user_info().used_bytes, 3 * PAGE);
	CHECK_OK(raw_commit(a.fd, 0, 4 * PAGE));
	CHECK_OK(raw_commit(a.fd, 0, 4 * PAGE));
	CHECK_OK(raw_commit(b.fd, 0, 4 * PAGE));

	CHECK_OK(raw_discard(a.fd, 0, PAGE));
	CHECK_OK(raw_commit(a.fd, 9 * PAGE, PAGE));
}

TEST(a_kept_ticket_keeps_nothing_charged)
{
	struct end a = create_end();

	CHECK(raw_invite(a.fd) >= 0);
	CHECK_OK(raw_commit(a.fd, 0, REGION));
	release_end(&a);
	CHECK_EQ(user_info().used_ends, 0);
	CHECK_EQ(user_info().used_bytes, 0);
	CHECK_EQ(count_sessions(), 0);
}

TEST(what_a_writer_leaves_behind_drains_neither_users_quota)
{
	struct end reader;

	write_number(MAX_BYTES, REGION);
	reader = leave_a_region(ALICE, BOB);
	CHECK_EQ(reader.peer[0], 'x');
	CHECK_OK(raw_commit(reader.fd, 0, REGION));
	become(ALICE);
	CHECK_EQ(user_info().used_ends, 0);
	CHECK_OK(raw_commit(create_end().fd, 0, REGION));
}

TEST(a_reader_who_hoards_is_sent_no_more)
{
	struct end hoard, to_bob, to_carol;

	write_number(MAX_BYTES, REGION);
	become(ALICE);
	to_bob = create_end();
	to_carol = create_end();
	become(BOB);
	attach_end(to_bob.fd);
	become(CAROL);
	attach_end(to_carol.fd);
	leave_a_region(ALICE, BOB);
	hoard = leave_a_region(ALICE, BOB);

	CHECK_EQ(raw_commit(to_bob.fd, 0, PAGE), -EDQUOT);
	CHECK_OK(raw_commit(to_carol.fd, 0, PAGE));
	release_end(&hoard);
	CHECK_OK(raw_commit(to_bob.fd, 0, PAGE));
}

TEST(committing_before_the_attach_gets_no_more_to_a_hoarder)
{
	struct hdc_open_args out;
	struct end hoard, filled;
	int fd = open_device();

	write_number(MAX_BYTES, REGION);
	leave_a_region(ALICE, BOB);
	hoard = leave_a_region(ALICE, BOB);
	become(ALICE);
	filled = create_end();
	CHECK_OK(raw_commit(filled.fd, 0, REGION));

	become(BOB);
	CHECK_EQ(raw_attach(fd, filled.fd, &out), -EDQUOT);
	attach_end(create_end().fd);
	release_end(&hoard);
	CHECK_OK(raw_attach(fd, filled.fd, &out));
}

static void enter_cgroup(const char *limit)
{
	rmdir(CGROUP);
	CHECK_OK(mkdir(CGROUP, 0755));
	write_text(CGROUP "/memory.max", limit);
	write_text(CGROUP "/cgroup.procs", "0");
}

static long long cgroup_pages(void)
{
	return read_number(CGROUP "/memory.current") / PAGE;
}

/* In pages, since each processor charges a batch of them ahead. */
static const int pages = 4096, slack = 1024;

TEST(commit_charges_the_writers_cgroup_and_reading_does_not)
{
	char *holes;
	int fd;

	enter_cgroup("max");
	fd = create_large();
	holes = map_area(fd, HDC_MMAP_PEER, pages * PAGE, PROT_READ);
	CHECK_OK(madvise(holes, pages * PAGE, MADV_POPULATE_READ));
	CHECK(cgroup_pages() < slack);
	CHECK_OK(raw_commit(fd, 0, pages * PAGE));
	CHECK(cgroup_pages() >= pages);
	CHECK_OK(raw_discard(fd, 0, pages * PAGE));
	CHECK(cgroup_pages() < slack);
}

/* Returns a mapping of what it has committed. */
static char *fill_in_cgroup(int fd)
{
	enter_cgroup("max");
	CHECK_OK(raw_commit(fd, 0, pages * PAGE));
	return map_area(fd, HDC_MMAP_OWN, pages * PAGE, PROT_READ | PROT_WRITE);
}

TEST(discard_frees_the_pages_of_a_locked_mapping)
{
	int fd = create_large();

	CHECK_OK(mlockall(MCL_FUTURE));
	CHECK_OK(mlock(fill_in_cgroup(fd), pages * PAGE));
	CHECK(cgroup_pages() >= pages);
	CHECK_OK(raw_discard(fd, 0, pages * PAGE));
	CHECK(cgroup_pages() < slack);
}

TEST(pinned_pages_leave_the_quota_at_discard_and_the_cgroup_at_unpinning)
{
	int fd = create_large();
	struct uring ring = pin_buffer(fill_in_cgroup(fd), pages * PAGE);

	CHECK_OK(raw_discard(fd, 0, pages * PAGE));
	CHECK_EQ(user_info().used_bytes, 0);
	CHECK(cgroup_pages() >= pages);
	CHECK_OK(uring_unpin(&ring));
	CHECK(cgroup_pages() < slack);
}

TEST(a_cgroup_limit_fails_a_commit_and_kills_nobody)
{
	struct end a = { .fd = create_large() };

	a.own = map_area(a.fd, HDC_MMAP_OWN, REGION, PROT_READ | PROT_WRITE);
	commit_and_write(&a, 1, 'x');
	enter_cgroup("8M");
	CHECK_EQ(raw_commit(a.fd, 0, 32 * MIB), -ENOMEM);
	CHECK_EQ(user_info().used_bytes, PAGE);
	CHECK_EQ(a.own[PAGE], 'x');
	CHECK_OK(raw_commit(a.fd, 64 * MIB, 4 * MIB));
}

TEST(a_long_commit_can_be_killed)
{
	int fd = open_device();
	struct hdc_open_args out;
	pid_t pid;

	write_number(MAX_BYTES, HDC_REGION_MAX);
	pid = fork();
	if (!pid) {
		CHECK_OK(raw_create(fd, HDC_REGION_MAX, &out));
		_exit(-raw_commit(fd, 0, 2048 * MIB));
	}
	while (!user_info().used_bytes)
		usleep(1000);
	kill_and_reap(pid);
	/* The file is still open here, so a commit that had finished would show. */
	CHECK_EQ(user_info().used_bytes, 0);
}
