// SPDX-License-Identifier: GPL-2.0 OR MIT
// No wake-up is lost, and a descriptor only ever shows as readable or hung up.
#include "waiting/fixture.hpp"

#include <poll.h>

namespace hdc::test {
namespace {

class WakeUp : public LeakChecked {
protected:
    // While a thread blocks in hdc_recv(), room comes again and again. `arm` runs when there is
    // none, and `notice` only after that thread has had the time to take the ring for itself.
    static void make_room_beside_a_receiver(const Pair &pair, const std::function<void()> &arm,
                                            const std::function<bool()> &notice)
    {
        const Blocked receiving([&] {
            while (try_receive(pair.client, HDC_FOREVER) >= 0) {
            }
            return 0;
        });
        for (size_t round = 0; round < 4 + scaled(40) && !HasFailure(); round++) {
            fill(pair.client, round % 2 ? kBlock : 8 * kKiB);
            arm();
            drain(pair.server);
            if (round % 4 >= 2)
                EXPECT_EQ(send_pattern(pair.server, 8, round), 0);
            usleep(1000);
            EXPECT_TRUE(notice()) << "in round " << round;
        }
        hdc_session_shutdown(pair.client);
    }

    static bool shows_no_error(int fd)
    {
        pollfd watched{fd, POLLIN, 0};
        return poll(&watched, 1, kPatience / kMs) == 1 && !(watched.revents & ~(POLLIN | POLLHUP));
    }

    // The peer is rung for a request, and ends without having cleared its descriptor of that.
    static void expect_reply_and_no_error(bool killed)
    {
        const Baton baton;
        Remote remote([&](hdc_session *session) {
            const int fd = hdc_session_fd(session);
            baton.pass();
            EXPECT_TRUE(readable(fd, kPatience));
            EXPECT_TRUE(receives(session, 8, 1));
            must(send_pattern(session, 8, 2));
            baton.pass();
            if (killed)
                stay();
        });
        const int fd = hdc_session_fd(remote.session);
        baton.take();
        must(send_pattern(remote.session, 8, 1));
        baton.take();
        if (killed)
            remote.child.kill();
        else
            remote.child.join();
        EXPECT_TRUE(shows_no_error(fd));
        EXPECT_TRUE(receives(remote.session, 8, 2));
        EXPECT_EQ(try_receive(remote.session, kPatience), killed ? -ECONNRESET : -EPIPE);
        EXPECT_TRUE(shows_no_error(fd));
    }
};

TEST_F(WakeUp, AThreadBlockedInAReceiveLeavesRoomToTheDescriptor)
{
    for (const auto trigger : EventLoop::kTriggers) {
        const Pair pair(kNarrow);
        const EventLoop loop(hdc_session_fd(pair.client), trigger);
        make_room_beside_a_receiver(
            pair, [&] { EXPECT_EQ(hdc_session_poll(pair.client, HDC_READY_SEND), 0); },
            [&] { return loop.wakes(); });
    }
}

TEST_F(WakeUp, AThreadBlockedInAReceiveLeavesRoomToTheCompletionQueue)
{
    const Pair pair(kNarrow);
    const OwnedCq cq = open_cq();
    must(hdc_cq_add_session(cq, pair.client, 1));
    must(hdc_cq_pause_session(cq, pair.client, 1));
    hdc_completion one{};
    make_room_beside_a_receiver(
        pair, [&] { EXPECT_TRUE(is_quiet(cq)); },
        // A poll that runs out of time looks once more, so only the descriptor shows a loss.
        [&] {
            return readable(hdc_cq_fd(cq), kPatience) && hdc_cq_poll(cq, &one, 1, kPatience) == 1 &&
                   one.events == HDC_CQ_ROOM;
        });
}

TEST_F(WakeUp, ReturningALoanGivesRoomInTheCompletionQueue)
{
    const AllLent pair;
    const OwnedCq cq = open_cq();
    must(hdc_cq_add_session(cq, pair.client, 1));
    EXPECT_TRUE(is_quiet(cq));
    must(hdc_return_loan(pair.client, &pair.loans[1]));
    EXPECT_TRUE(reports(cq, 1, HDC_CQ_ROOM));
    EXPECT_TRUE(is_quiet(cq));
    EXPECT_EQ(pair.try_loan(), 0);
}

TEST_F(WakeUp, ReturningALoanWakesAnotherThreadInTheCompletionQueue)
{
    const AllLent pair;
    const OwnedCq cq = open_cq();
    must(hdc_cq_add_session(cq, pair.client, 1));
    hdc_completion one{};
    Task polling([&] { hdc_cq_poll(cq, &one, 1, HDC_FOREVER); });
    EXPECT_TRUE(eventually([&] { return asleep(polling.id()); }));
    must(hdc_return_loan(pair.client, &pair.loans[1]));
    polling.join();
    EXPECT_EQ(one.events, HDC_CQ_ROOM);
}

TEST_F(WakeUp, ReturningALoanMakesTheArmedDescriptorReadable)
{
    const AllLent pair;
    const int fd = hdc_session_fd(pair.client);
    EXPECT_EQ(hdc_session_poll(pair.client, HDC_READY_SEND), 0);
    EXPECT_FALSE(readable(fd));
    must(hdc_return_loan(pair.client, &pair.loans[1]));
    EXPECT_TRUE(readable(fd, kPatience));
    EXPECT_EQ(hdc_session_poll(pair.client, HDC_READY_SEND), HDC_READY_SEND);
    EXPECT_EQ(pair.try_loan(), 0);
    EXPECT_EQ(try_receive(pair.client), -EAGAIN);
    EXPECT_FALSE(readable(fd));
}

TEST_F(WakeUp, ReturningALoanWakesAnotherThreadOnTheDescriptor)
{
    const AllLent pair;
    const EventLoop loop(hdc_session_fd(pair.client), EventLoop::Trigger::edge);
    Blocked waiting(
        [&] { return hdc_session_poll(pair.client, HDC_READY_SEND) == 0 && loop.wakes(); });
    must(hdc_return_loan(pair.client, &pair.loans[1]));
    EXPECT_TRUE(waiting.result());
}

TEST_F(WakeUp, ReturningALoanWakesAnotherThreadThatWaitsForOne)
{
    const AllLent pair;
    hdc_loan loan;
    Task waiting(
        [&] { EXPECT_EQ(hdc_take_loan(pair.client, AllLent::kLoan, HDC_FOREVER, &loan), 0); });
    EXPECT_TRUE(eventually([&] { return asleep(waiting.id()); }));
    must(hdc_return_loan(pair.client, &pair.loans[1]));
}

TEST_F(WakeUp, ACloseWithUnreadRingsShowsNoErrorAndKeepsTheReply)
{
    expect_reply_and_no_error(false);
}

TEST_F(WakeUp, ADeathWithUnreadRingsShowsNoErrorAndKeepsTheReply)
{
    expect_reply_and_no_error(true);
}

TEST_F(WakeUp, AListenerThatClosesShowsNoErrorOnAConnectorsDescriptor)
{
    const std::string name = unique_name();
    OwnedListener listener = listen_on(name);
    const OwnedConnector connector = start_connect(name);
    const int fd = hdc_connector_fd(connector);
    listener.reset();
    EXPECT_TRUE(shows_no_error(fd));
    OwnedSession session;
    EXPECT_EQ(hdc_connector_finish(connector, 0, session.out()), -ECONNREFUSED);
}

} // namespace
} // namespace hdc::test
