// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The right to attach, as plain bytes. */

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "fixture.h"

static struct hdc_key_args key_of(const struct end *creator)
{
	struct hdc_key_args key;

	CHECK_OK(raw_get_key(creator->fd, &key));
	return key;
}

TEST(a_key_lets_another_user_attach)
{
	struct end a = create_end();
	struct hdc_key_args key = key_of(&a);
	pid_t pid;

	commit_and_write(&a, 0, 'x');
	pid = fork();
	if (!pid) {
		struct hdc_open_args out;
		int fd, ticket;

		close(a.fd);
		become(BOB);
		fd = open_device();
		ticket = raw_redeem(fd, &key);
		CHECK_EQ(fcntl(ticket, F_GETFD), FD_CLOEXEC);
		CHECK_OK(raw_use_ticket(fd, ticket, &out));
		CHECK_EQ(*(char *)map_area(fd, HDC_MMAP_PEER, PAGE, PROT_READ), 'x');
		_exit(-raw_close(fd));
	}
	CHECK_OK(reap(pid));
	CHECK_EQ(a.status->peer_state, HDC_END_CLOSED);
}

TEST(each_session_has_one_key_of_its_own)
{
	struct end a = create_end(), other = create_end();
	struct hdc_key_args key = key_of(&a), again = key_of(&a);

	CHECK_EQ(key.unique, a.session.unique);
	CHECK_EQ(key.id, a.session.id);
	CHECK_EQ(key.flags, 0);
	CHECK_OK(memcmp(&key, &again, sizeof(key)));
	CHECK(key.secret[0] != key_of(&other).secret[0]);
	CHECK(key.secret[1] != key_of(&other).secret[1]);
	CHECK_EQ(raw_get_key(attach_end(a.fd).fd, &again), -EINVAL);
}

TEST(a_key_with_any_bit_wrong_is_refused)
{
	struct end a = create_end();
	struct hdc_key_args key = key_of(&a);
	unsigned int bit;

	for (bit = 0; bit < 8 * sizeof(key); bit++) {
		struct hdc_key_args spoiled = key;

		((unsigned char *)&spoiled)[bit / 8] ^= 1 << bit % 8;
		CHECK_EQ(raw_redeem(a.fd, &spoiled), spoiled.flags ? -EINVAL : -EPIPE);
	}
	CHECK(raw_redeem(a.fd, &key) >= 0);
}

TEST(a_key_admits_one_peer_to_an_open_creator)
{
	struct end a = create_end(), closed = create_end();
	struct hdc_open_args out;

	CHECK_OK(raw_attach_by_key(open_device(), a.fd, &out));
	CHECK_EQ(raw_attach_by_key(open_device(), a.fd, &out), -EBUSY);
	CHECK_OK(raw_close(closed.fd));
	CHECK_EQ(raw_attach_by_key(open_device(), closed.fd, &out), -EPIPE);
}

TEST(an_old_key_never_reaches_the_slots_next_session)
{
	struct end old = create_end(), new;
	struct hdc_key_args key = key_of(&old);
	int fd = open_device();

	CHECK(raw_redeem(fd, &key) >= 0);
	release_end(&old);
	CHECK_EQ(count_sessions(), 0);
	CHECK_EQ(raw_redeem(fd, &key), -EPIPE);

	new = create_end();
	CHECK_EQ(new.session.id, key.id);
	CHECK_EQ(raw_redeem(fd, &key), -EPIPE);
	key.unique = new.session.unique;
	CHECK_EQ(raw_redeem(fd, &key), -EPIPE);
}

TEST(only_redeeming_a_key_takes_a_descriptor)
{
	struct end a = create_end();
	struct hdc_key_args key;
	struct rlimit none = {};

	CHECK_OK(setrlimit(RLIMIT_NOFILE, &none));
	key = key_of(&a);
	CHECK_EQ(raw_redeem(a.fd, &key), -EMFILE);
}
