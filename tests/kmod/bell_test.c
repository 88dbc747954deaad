// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Ring, wait, poll and eventfds. */

#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "fixture.h"

#define ALL_EVENTS (HDC_NOTIFY_DATA | HDC_NOTIFY_ROOM | HDC_NOTIFY_CLOSE | HDC_NOTIFY_DEATH)

static int new_eventfd(const struct end *end, __u32 events)
{
	int fd = eventfd(0, EFD_NONBLOCK);

	CHECK_OK(raw_set_eventfd(end->fd, fd, events));
	return fd;
}

static eventfd_t drain(int fd)
{
	eventfd_t count;

	return eventfd_read(fd, &count) ? 0 : count;
}

static int new_epoll(int fd, __u32 events)
{
	struct epoll_event event = { .events = events };
	int epoll = epoll_create1(0);

	CHECK_OK(epoll_ctl(epoll, EPOLL_CTL_ADD, fd, &event));
	return epoll;
}

static __u32 next_events(int epoll)
{
	struct epoll_event event;

	return epoll_wait(epoll, &event, 1, 0) == 1 ? event.events : 0;
}

TEST(a_ring_counts_on_one_bell_of_the_peer)
{
	struct end a = create_end(), b;

	CHECK_EQ(raw_ring(a.fd, HDC_BELL_DATA), -ENOTCONN);
	b = attach_end(a.fd);
	CHECK_OK(raw_ring(a.fd, HDC_BELL_DATA));
	CHECK_OK(raw_ring(a.fd, HDC_BELL_DATA));
	CHECK_OK(raw_ring(b.fd, HDC_BELL_ROOM));
	CHECK_EQ(b.status->rings[HDC_BELL_DATA], 2);
	CHECK_EQ(b.status->rings[HDC_BELL_ROOM], 0);
	CHECK_EQ(a.status->rings[HDC_BELL_DATA], 0);
	CHECK_EQ(a.status->rings[HDC_BELL_ROOM], 1);
}

TEST(the_bell_calls_refuse_bad_arguments)
{
	struct hdc_wait_args *args, spoiled[] = {
		{ .bell = HDC_BELL_COUNT }, { .flags = 1 }, { .reserved = 1 },
	};
	struct hdc_wait_args timed = { .deadline_ns = 1, .seen = 1 };
	struct end a = create_end(), b = attach_end(a.fd);
	struct hdc_ring_args flagged = { .flags = 1 };

	CHECK_EQ(raw_ring(a.fd, HDC_BELL_COUNT), -EINVAL);
	CHECK_EQ(raw_ioctl(a.fd, HDC_IOC_RING, &flagged), -EINVAL);
	for (args = spoiled; args < spoiled + ARRAY_SIZE(spoiled); args++) {
		CHECK_EQ(raw_ioctl(b.fd, HDC_IOC_WAIT, args), -EINVAL);
		CHECK_EQ(raw_ioctl(b.fd, HDC_IOC_ACK, args), -EINVAL);
	}
	CHECK_EQ(raw_ioctl(b.fd, HDC_IOC_ACK, &timed), -EINVAL);
	CHECK_EQ(poll_events(b.fd), 0);
}

TEST(wait_returns_at_once_for_any_other_count)
{
	struct end a = create_end(), b = attach_end(a.fd);

	CHECK_OK(raw_wait(b.fd, HDC_BELL_DATA, ~0U, HDC_DEADLINE_NEVER));
	CHECK_OK(raw_ring(a.fd, HDC_BELL_DATA));
	CHECK_OK(raw_wait(b.fd, HDC_BELL_DATA, 0, 0));
	CHECK_EQ(raw_wait(b.fd, HDC_BELL_DATA, 1, 0), -ETIMEDOUT);
	CHECK_EQ(raw_wait(b.fd, HDC_BELL_ROOM, 0, 1), -ETIMEDOUT);
}

static void check_deadline(void)
{
	struct end a = create_end();
	__u64 deadline = now_ns() + 50 * MILLISECOND;

	CHECK_EQ(raw_wait(a.fd, HDC_BELL_DATA, 0, deadline), -ETIMEDOUT);
	CHECK(now_ns() >= deadline);
}

TEST(wait_lasts_until_its_deadline)
{
	check_deadline();
}

/* Read as the host's time, the one deadline is past and the other a day away. */
TEST(deadlines_follow_the_time_namespace)
{
	static const char * const offsets[] = { "monotonic -1 0", "monotonic 86400 0" };
	size_t i;

	for (i = 0; i < ARRAY_SIZE(offsets); i++) {
		pid_t pid;

		CHECK_OK(unshare(CLONE_NEWTIME));
		write_text("/proc/self/timens_offsets", offsets[i]);
		pid = fork();
		if (!pid) {
			check_deadline();
			_exit(0);
		}
		CHECK_OK(reap(pid));
	}
}

TEST(a_ring_wakes_every_waiter_on_its_bell)
{
	struct end a = create_end(), b = attach_end(a.fd);
	struct waiter data[4], room;
	size_t i;

	start_waiter(&room, b.fd, HDC_BELL_ROOM);
	for (i = 0; i < ARRAY_SIZE(data); i++)
		start_waiter(&data[i], b.fd, HDC_BELL_DATA);

	CHECK_OK(raw_ring(a.fd, HDC_BELL_DATA));
	for (i = 0; i < ARRAY_SIZE(data); i++)
		CHECK_OK(join_waiter(&data[i]));
	CHECK_EQ(pthread_tryjoin_np(room.thread, NULL), EBUSY);
	CHECK_OK(raw_ring(a.fd, HDC_BELL_ROOM));
	CHECK_OK(join_waiter(&room));
}

#define EXCHANGES 1000

static void *echo_rings(void *arg)
{
	struct end *end = arg;
	__u32 count;

	for (count = 0; count < EXCHANGES; count++) {
		CHECK_OK(raw_wait(end->fd, HDC_BELL_DATA, count, HDC_DEADLINE_NEVER));
		CHECK_OK(raw_ring(end->fd, HDC_BELL_DATA));
	}
	return NULL;
}

TEST(no_wake_up_is_lost_in_a_ping_pong)
{
	struct end a = create_end(), b = attach_end(a.fd);
	pthread_t thread;

	CHECK_OK(pthread_create(&thread, NULL, echo_rings, &b));
	CHECK_OK(raw_ring(a.fd, HDC_BELL_DATA));
	echo_rings(&a);
	CHECK_OK(pthread_join(thread, NULL));
	CHECK_EQ(a.status->rings[HDC_BELL_DATA], EXCHANGES);
}

TEST(a_handler_interrupts_a_wait_despite_sa_restart)
{
	struct sigaction action = { .sa_handler = do_nothing, .sa_flags = SA_RESTART };
	struct waiter waiter;

	CHECK_OK(sigaction(SIGUSR1, &action, NULL));
	start_waiter(&waiter, create_end().fd, HDC_BELL_DATA);
	CHECK_OK(pthread_kill(waiter.thread, SIGUSR1));
	CHECK_EQ(join_waiter(&waiter), -EINTR);
}

TEST(a_stopped_waiter_is_alive_and_goes_on_waiting)
{
	struct end a = create_end();
	pid_t pid = fork();

	if (!pid) {
		struct end b = attach_end(a.fd);

		CHECK_OK(raw_ring(b.fd, HDC_BELL_DATA));
		CHECK_OK(raw_wait(b.fd, HDC_BELL_DATA, 0, HDC_DEADLINE_NEVER));
		_exit(0);
	}
	CHECK_OK(raw_wait(a.fd, HDC_BELL_DATA, 0, HDC_DEADLINE_NEVER));
	await_state(pid, 'S');
	CHECK_OK(kill(pid, SIGSTOP));
	await_state(pid, 'T');
	CHECK_EQ(a.status->peer_state, HDC_END_OPEN);
	CHECK_OK(kill(pid, SIGCONT));
	await_state(pid, 'S');
	CHECK_OK(raw_ring(a.fd, HDC_BELL_DATA));
	CHECK_OK(reap(pid));
}

TEST(poll_reports_a_bell_until_it_is_acknowledged)
{
	struct end a = create_end(), b = attach_end(a.fd);

	CHECK_EQ(poll_events(b.fd), 0);
	CHECK_OK(raw_ring(a.fd, HDC_BELL_DATA));
	CHECK_EQ(poll_events(b.fd), POLLIN);
	CHECK_OK(raw_ring(a.fd, HDC_BELL_ROOM));
	CHECK_OK(raw_ring(a.fd, HDC_BELL_DATA));
	CHECK_OK(raw_ack(b.fd, HDC_BELL_DATA, 1));
	CHECK_EQ(poll_events(b.fd), POLLIN | POLLOUT);
	CHECK_OK(raw_ack(b.fd, HDC_BELL_DATA, 2));
	CHECK_EQ(poll_events(b.fd), POLLOUT);
	CHECK_OK(raw_ack(b.fd, HDC_BELL_ROOM, 1));
	CHECK_EQ(poll_events(b.fd), 0);
	CHECK_EQ(poll_events(a.fd), 0);
}

TEST(every_event_is_a_fresh_edge)
{
	struct end a = create_end(), b = attach_end(a.fd);
	int epoll = new_epoll(b.fd, EPOLLIN | EPOLLET);
	int room_epoll = new_epoll(b.fd, EPOLLOUT | EPOLLET);
	int i;

	for (i = 0; i < 3; i++) {
		CHECK_OK(raw_ring(a.fd, HDC_BELL_DATA));
		CHECK_EQ(next_events(epoll), EPOLLIN);
		CHECK_OK(raw_ring(a.fd, HDC_BELL_ROOM));
		CHECK_EQ(next_events(room_epoll), EPOLLOUT);
		CHECK_EQ(next_events(epoll), 0);
	}
	CHECK_OK(raw_close(a.fd));
	CHECK_EQ(next_events(epoll), EPOLLIN | EPOLLHUP);
	CHECK_EQ(next_events(room_epoll), EPOLLOUT | EPOLLHUP);
}

TEST(acknowledging_an_old_count_wakes_a_poller)
{
	struct end a = create_end();
	int epoll = new_epoll(a.fd, EPOLLIN);

	CHECK_EQ(next_events(epoll), 0);
	CHECK_OK(raw_ack(a.fd, HDC_BELL_DATA, ~0U));
	CHECK_EQ(next_events(epoll), EPOLLIN);
}

TEST(each_event_signals_its_own_eventfd)
{
	struct end a = create_end(), b = attach_end(a.fd);
	int data = new_eventfd(&b, HDC_NOTIFY_DATA), room = new_eventfd(&b, HDC_NOTIFY_ROOM);
	int closed = new_eventfd(&b, HDC_NOTIFY_CLOSE), died = new_eventfd(&b, HDC_NOTIFY_DEATH);
	int own_close = new_eventfd(&a, HDC_NOTIFY_CLOSE);

	CHECK_OK(raw_ring(a.fd, HDC_BELL_DATA));
	CHECK_OK(raw_ring(a.fd, HDC_BELL_DATA));
	CHECK_OK(raw_ring(a.fd, HDC_BELL_ROOM));
	CHECK_EQ(drain(closed), 0);
	CHECK_OK(raw_close(a.fd));
	release_end(&a);
	CHECK_EQ(drain(data), 2);
	CHECK_EQ(drain(room), 1);
	CHECK_EQ(drain(closed), 1);
	CHECK_EQ(drain(own_close), 1);
	CHECK_EQ(drain(died), 0);
}

TEST(a_pending_event_signals_a_new_eventfd_at_once)
{
	struct end a = create_end(), b = attach_end(a.fd);
	int died = new_eventfd(&b, HDC_NOTIFY_DEATH);

	CHECK_EQ(drain(new_eventfd(&b, HDC_NOTIFY_DATA)), 0);
	CHECK_OK(raw_ring(a.fd, HDC_BELL_DATA));
	CHECK_EQ(drain(new_eventfd(&b, HDC_NOTIFY_DATA)), 1);
	CHECK_OK(raw_ack(b.fd, HDC_BELL_DATA, 1));
	CHECK_EQ(drain(new_eventfd(&b, HDC_NOTIFY_DATA)), 0);

	release_end(&a);
	CHECK_EQ(drain(died), 1);
	CHECK_EQ(drain(new_eventfd(&b, HDC_NOTIFY_DEATH)), 1);
	CHECK_EQ(drain(new_eventfd(&b, HDC_NOTIFY_CLOSE)), 0);
}

TEST(an_eventfd_can_be_replaced_or_removed_but_not_by_a_bad_one)
{
	struct end a = create_end(), b = attach_end(a.fd);
	int old = new_eventfd(&b, ALL_EVENTS), new = new_eventfd(&b, HDC_NOTIFY_DATA);

	CHECK_OK(raw_set_eventfd(b.fd, -1, HDC_NOTIFY_ROOM));
	CHECK_EQ(raw_set_eventfd(b.fd, old, 0), -EINVAL);
	CHECK_EQ(raw_set_eventfd(b.fd, old, ALL_EVENTS << 1 | 1), -EINVAL);
	CHECK_EQ(raw_set_eventfd(b.fd, a.fd, ALL_EVENTS), -EINVAL);
	CHECK_EQ(raw_set_eventfd(b.fd, -2, ALL_EVENTS), -EBADF);

	CHECK_OK(raw_ring(a.fd, HDC_BELL_DATA));
	CHECK_OK(raw_ring(a.fd, HDC_BELL_ROOM));
	CHECK_EQ(drain(new), 1);
	CHECK_EQ(drain(old), 0);
	CHECK_OK(raw_close(a.fd));
	CHECK_EQ(drain(old), 1);
}

TEST(one_eventfd_serves_thousands_of_sessions)
{
	int shared = eventfd(0, EFD_NONBLOCK), i;
	struct hdc_open_args out;

	raise_descriptor_limit();
	for (i = 0; i < 2000; i++) {
		int a = open_device(), b = open_device();

		CHECK_OK(raw_create(a, 256 << 20, &out));
		CHECK_OK(raw_attach(b, a, &out));
		CHECK_OK(raw_set_eventfd(b, shared, ALL_EVENTS));
		CHECK_OK(raw_ring(a, HDC_BELL_DATA));
	}
	CHECK_EQ(drain(shared), 2000);
}
