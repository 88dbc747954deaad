// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "jetty/fixture.hpp"

#include <random>
#include <set>
#include <sys/epoll.h>

namespace hdc::test {
namespace {

class Cq : public Serving {
protected:
    void expect_next(uint64_t cookie, uint32_t events, int status = 0)
    {
        const Completion found = next(queue_);
        EXPECT_EQ(std::tuple(found.cookie, found.events, found.status),
                  std::tuple(cookie, events, status));
    }

    CompletionQueue queue_ = must(CompletionQueue::open());
};

Options with_policy(hdc_wait_policy policy)
{
    Options options{};
    options.wait_policy = policy;
    return options;
}

TEST_F(Cq, ReportsAConnectionUntilItIsAccepted)
{
    Listener listener = must(Listener::listen(name_));
    must(queue_.add(listener, 7));
    EXPECT_EQ(poll_code(queue_, no_wait), EAGAIN);
    Connector connector = must(Connector::open(name_));
    expect_next(7, HDC_CQ_CONNECTION);
    expect_next(7, HDC_CQ_CONNECTION);
    const Session session = must(listener.accept(no_wait));
    EXPECT_EQ(poll_code(queue_), ETIMEDOUT);

    listener.shutdown();
    expect_next(7, HDC_CQ_ENDED, -ESHUTDOWN);
    EXPECT_EQ(poll_code(queue_), ETIMEDOUT);
    must(queue_.remove(listener));
}

TEST_F(Cq, ReportsDataWhileItIsUnreadAndThenTheCloseOnce)
{
    Session session = spawn([](Session &far) {
        must(far.send(bytes_of(1)));
        must(far.send(bytes_of(2)));
    });
    children_[0].join();
    must(queue_.add(session, 9));
    for (const uint64_t number : {1, 2}) {
        expect_next(9, HDC_CQ_DATA);
        expect_next(9, HDC_CQ_DATA);
        EXPECT_EQ(recv_number(session, no_wait), number);
    }
    expect_next(9, HDC_CQ_ENDED, -EPIPE);
    EXPECT_EQ(poll_code(queue_), ETIMEDOUT);
}

TEST_F(Cq, AKilledClientOfAnIdleServerGivesExactlyOneEvent)
{
    std::vector<Session> sessions;
    for (uint64_t i = 0; i < 4; i++) {
        sessions.push_back(spawn([](Session &) { pause(); }));
        must(queue_.add(sessions.back(), i));
    }
    const int fd = queue_.fd();
    EXPECT_EQ(poll_code(queue_, no_wait), EAGAIN);
    EXPECT_FALSE(readable(fd));

    children_[2].kill();
    EXPECT_TRUE(readable(fd, kPatience));
    expect_next(2, HDC_CQ_ENDED, -ECONNRESET);
    EXPECT_EQ(poll_code(queue_, no_wait), EAGAIN);
    EXPECT_FALSE(readable(fd));
}

TEST_F(Cq, NoticesIdleMembersWhileAnotherIsAlwaysBusy)
{
    Pair busy = pair();
    Session victim = spawn([](Session &) { pause(); });
    must(queue_.add(busy.near, 1));
    must(queue_.add(victim, 2));
    must(busy.far.send(bytes_of(0)));
    expect_next(1, HDC_CQ_DATA);
    children_[0].kill();
    EXPECT_TRUE(eventually([&] { return next(queue_).status == -ECONNRESET; }));
}

TEST_F(Cq, ReportsRoomOnceAfterASendFoundNone)
{
    auto [near, far] = pair();
    must(queue_.add(near, 3));
    const int fd = queue_.fd();
    const uint64_t sent = fill(near);
    EXPECT_EQ(poll_code(queue_, no_wait), EAGAIN);
    EXPECT_FALSE(readable(fd));
    for (uint64_t i = 0; i < sent; i++)
        ASSERT_EQ(recv_number(far), i);
    EXPECT_TRUE(readable(fd));
    expect_next(3, HDC_CQ_ROOM);
    EXPECT_EQ(poll_code(queue_), ETIMEDOUT);
}

// More often than a socket has space for rings that nobody reads.
TEST_F(Cq, APausedSessionGetsRoomAgainAndAgainWithItsDataUnread)
{
    auto [near, far] = pair();
    must(queue_.add(near, 3));
    must(queue_.pause(near));
    must(far.send(bytes_of(5)));
    const int fd = queue_.fd();
    std::vector<std::byte> message(8000);
    for (int round = 0; round < 400; round++) {
        while (near.send(message, no_wait)) {
        }
        ASSERT_EQ(poll_code(queue_, no_wait), EAGAIN);
        for (int i = 0; i < 4; i++)
            must(far.recv(message, no_wait));
        ASSERT_TRUE(readable(fd)) << round;
        expect_next(3, HDC_CQ_ROOM);
    }
    EXPECT_EQ(poll_code(queue_, no_wait), EAGAIN);
    must(queue_.resume(near));
    EXPECT_TRUE(readable(fd));
    expect_next(3, HDC_CQ_DATA);
}

TEST_F(Cq, TheDescriptorIsReadableWhileWorkIsPending)
{
    auto [near, far] = pair();
    const int fd = queue_.fd();
    must(far.send(bytes_of(1)));
    EXPECT_FALSE(readable(fd));
    must(queue_.add(near, 1));
    for (int i = 0; i < 3; i++) {
        EXPECT_TRUE(readable(fd));
        expect_next(1, HDC_CQ_DATA);
        usleep(100);
    }
    recv_number(near);
    EXPECT_EQ(poll_code(queue_, no_wait), EAGAIN);
    EXPECT_FALSE(readable(fd));
}

TEST_F(Cq, NoWakeUpIsLostInEpollLevelOrEdgeTriggered)
{
    const uint64_t count = scaled(4000);
    for (const uint32_t trigger : {0U, uint32_t{EPOLLET}}) {
        Session session = spawn([&](Session &far) { ask_at_random_moments(far, count); });
        must(queue_.add(session, 0));
        const int epoll = epoll_create1(EPOLL_CLOEXEC);
        epoll_event event{.events = EPOLLIN | trigger, .data = {}};
        epoll_ctl(epoll, EPOLL_CTL_ADD, queue_.fd(), &event);
        for (uint64_t answered = 0; answered < count;) {
            ASSERT_EQ(epoll_wait(epoll, &event, 1, kPatience / kMs), 1) << answered;
            while (answered < count && poll_code(queue_, no_wait) == 0) {
                must(session.send(bytes_of(recv_number(session, no_wait))));
                answered++;
                if (trigger == 0)
                    break;
            }
        }
        close(epoll);
        children_.back().join();
    }
}

TEST_F(Cq, NoWakeUpIsLostInABlockingPollUnderAnyPolicy)
{
    for (const hdc_wait_policy policy : {HDC_WAIT_ADAPTIVE, HDC_WAIT_SLEEP, HDC_WAIT_SPIN}) {
        const uint64_t count = scaled(policy == HDC_WAIT_SPIN ? 200 : 4000);
        CompletionQueue queue = must(CompletionQueue::open(with_policy(policy)));
        Session session = spawn([&](Session &far) { ask_at_random_moments(far, count); });
        must(queue.add(session, 0));
        while (next(queue).events == HDC_CQ_DATA)
            must(session.send(bytes_of(recv_number(session, no_wait))));
        children_.back().join();
        EXPECT_EQ(session.stats().own.recv.messages, count);
        EXPECT_EQ(poll_code(queue), ETIMEDOUT);
    }
}

TEST_F(Cq, ServesHighPriorityFirstAndInTurnWithoutStarvingLow)
{
    Options low{};
    low.priority = HDC_PRIORITY_LOW;
    Pair pairs[] = {pair(low), pair(), pair()};
    for (uint64_t i = 0; i < 3; i++) {
        must(pairs[i].far.send(bytes_of(i)));
        must(queue_.add(pairs[i].near, i));
    }
    Completion all[4];
    ASSERT_EQ(must(queue_.poll(all, kLong)).size(), 3U);
    EXPECT_EQ(all[2].cookie, 0U);

    int served[3] = {};
    for (int i = 0; i < 90; i++)
        served[next(queue_).cookie]++;
    EXPECT_EQ(std::tuple(served[0], served[1], served[2]), std::tuple(10, 40, 40));
}

TEST_F(Cq, NamesTheFewActiveSessionsAmongMany)
{
    const size_t count = in_vm() ? 20 : 300;
    std::vector<Pair> pairs;
    for (size_t i = 0; i < count; i++) {
        pairs.push_back(pair());
        must(queue_.add(pairs[i].near, i));
    }
    for (const size_t step : {7, 1}) {
        std::set<uint64_t> active;
        for (size_t i = 0; i < count; i += step) {
            must(pairs[i].far.send(bytes_of(i)));
            active.insert(i);
        }
        while (!active.empty()) {
            const uint64_t cookie = next(queue_).cookie;
            ASSERT_EQ(active.erase(cookie), 1U);
            EXPECT_EQ(recv_number(pairs[cookie].near, no_wait), cookie);
        }
        EXPECT_EQ(poll_code(queue_), ETIMEDOUT);
    }
}

TEST_F(Cq, MembersAndTheQueueCloseInAnyOrder)
{
    auto [near, far] = pair();
    must(far.send(bytes_of(1)));
    {
        Pair closing = pair();
        Listener listener = must(Listener::listen(name_));
        const Connector connector = must(Connector::open(name_));
        must(closing.far.send(bytes_of(1)));
        must(queue_.add(closing.near, 1));
        must(queue_.add(listener, 2));
    }
    EXPECT_EQ(poll_code(queue_), ETIMEDOUT);
    {
        CompletionQueue closing = must(CompletionQueue::open());
        must(closing.add(near, 3));
    }
    fill(near);
    must(queue_.add(near, 4));
    expect_next(4, HDC_CQ_DATA);
}

TEST_F(Cq, RefusesMisuseAndCarriesOn)
{
    auto [near, far] = pair();
    CompletionQueue other = must(CompletionQueue::open());
    EXPECT_EQ(code(queue_.remove(near)), ENOENT);
    must(queue_.add(near, 1));
    EXPECT_EQ(code(queue_.add(near, 2)), EBUSY);
    EXPECT_EQ(code(other.add(near, 2)), EBUSY);
    EXPECT_EQ(code(other.remove(near)), ENOENT);
    EXPECT_EQ(code(other.pause(near)), ENOENT);
    Completion room;
    EXPECT_EQ(hdc_cq_poll(queue_.get(), &room, 0, 0), -EINVAL);
    EXPECT_EQ(hdc_cq_poll(nullptr, &room, 1, 0), -EINVAL);
    EXPECT_EQ(code(CompletionQueue::open(with_policy(static_cast<hdc_wait_policy>(3)))), EINVAL);

    must(far.send(bytes_of(1)));
    expect_next(1, HDC_CQ_DATA);
    must(queue_.remove(near));
    EXPECT_EQ(poll_code(queue_), ETIMEDOUT);
    must(other.add(near, 2));
    EXPECT_EQ(next(other).cookie, 2U);
}

TEST_F(Cq, AnotherThreadWakesOnePollAndShutsDownAll)
{
    Completion room[1];
    queue_.wake();
    EXPECT_TRUE(must(queue_.poll(room, kLong)).empty());
    {
        const Blocked polling([&] { EXPECT_TRUE(must(queue_.poll(room, kLong)).empty()); });
        queue_.wake();
    }
    EXPECT_EQ(poll_code(queue_), ETIMEDOUT);

    const auto refused = [&] { EXPECT_EQ(poll_code(queue_, kLong), ESHUTDOWN); };
    const Blocked first(refused);
    const Blocked second(refused);
    queue_.shutdown();
    refused();
}

TEST_F(Cq, ASleepingThreadHearsOfRoomThatAnotherWants)
{
    Pair ends = pair();
    must(queue_.add(ends.near, 1));
    const Blocked receiving([&] { EXPECT_EQ(recv_number(ends.near), 1U); });
    {
        const Blocked polling([&] { expect_next(1, HDC_CQ_ROOM); });
        for (uint64_t left = fill(ends.near); left > 0; left--)
            recv_number(ends.far);
    }
    must(ends.far.send(bytes_of(1)));
}

TEST_F(Cq, ThreadsPollWhileAnotherAddsAndClosesSessions)
{
    const uint64_t count = scaled(20'000);
    Pair lasting = pair();
    must(queue_.add(lasting.near, 1));
    std::atomic<uint64_t> received = 0;
    const auto serve = [&] {
        uint64_t number;
        while (poll_code(queue_, kLong) == 0)
            while (lasting.near.recv(room_in(number), no_wait))
                received++;
    };
    const std::jthread servers[] = {std::jthread(serve), std::jthread(serve)};
    for (uint64_t i = 0; i < count; i++) {
        must(lasting.far.send(bytes_of(i)));
        if (i % 200 == 0) {
            Pair passing = pair();
            must(queue_.add(passing.near, 2));
            must(passing.far.send(bytes_of(i)));
        }
    }
    EXPECT_TRUE(eventually([&] { return received == count; }));
    queue_.shutdown();
}

} // namespace
} // namespace hdc::test
