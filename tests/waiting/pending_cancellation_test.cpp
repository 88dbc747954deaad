// SPDX-License-Identifier: GPL-2.0 OR MIT
// A call that does not wait is no cancellation point.
#include "waiting/fixture.hpp"

namespace hdc::test {
namespace {

// Gives what `call` returns, or 0 if that is nothing; ECANCELED if it acts on the cancellation.
template <class Call>
int64_t with_cancellation_pending(Call call)
{
    int64_t result = -ECANCELED;
    Task task([&] {
        pthread_cancel(pthread_self());
        if constexpr (std::is_void_v<decltype(call())>) {
            call();
            result = 0;
        } else {
            result = call();
        }
        pthread_testcancel();
    });
    EXPECT_TRUE(task.join()) << "the call left cancellation disabled";
    return result;
}

#define PENDING(call) with_cancellation_pending([&] { return call; })

class PendingCancellation : public LeakChecked {
protected:
    const std::string name = unique_name();
    char bytes[kBlock] = {};
    hdc_completion completion{};
};

TEST_F(PendingCancellation, IsIgnoredByListenersAndConnectors)
{
    const Scratch scratch;
    for (const std::string &place : {name, scratch.file()}) {
        hdc_listener *listener = nullptr;
        hdc_connector *connector = nullptr;
        OwnedSession client;
        OwnedSession server;
        ASSERT_EQ(PENDING(hdc_connect(place.c_str(), nullptr, 0, client.out())), -ECONNREFUSED);
        ASSERT_EQ(PENDING(hdc_listen(place.c_str(), nullptr, &listener)), 0);
        EXPECT_GE(PENDING(hdc_listener_fd(listener)), 0);
        EXPECT_EQ(PENDING(hdc_accept(listener, 0, server.out())), -EAGAIN);
        EXPECT_EQ(PENDING(hdc_connect(place.c_str(), nullptr, 0, client.out())), -EAGAIN);
        ASSERT_EQ(PENDING(hdc_connector_open(place.c_str(), nullptr, &connector)), 0);
        EXPECT_GE(PENDING(hdc_listener_waiting(listener, nullptr, 0)), 1);
        // The two ends may need more than one exchange to agree on a back end.
        for (int exchange = 0; exchange < 3; exchange++) {
            if (!client)
                EXPECT_NE(PENDING(hdc_connector_finish(connector, 0, client.out())), -ECANCELED);
            if (!server)
                EXPECT_NE(PENDING(hdc_accept(listener, 0, server.out())), -ECANCELED);
        }
        EXPECT_TRUE(client && server);
        EXPECT_EQ(PENDING(hdc_connector_close(connector)), 0);
        EXPECT_EQ(PENDING(hdc_listener_shutdown(listener)), 0);
        EXPECT_EQ(PENDING(hdc_listener_close(listener)), 0);
    }
}

TEST_F(PendingCancellation, IsIgnoredBySessionCallsThatDoNotWait)
{
    const Pair pair(kNarrow);
    hdc_loan loan;
    hdc_view view;
    EXPECT_GE(PENDING(hdc_session_fd(pair.server)), 0);
    EXPECT_EQ(PENDING(hdc_recv(pair.server, bytes, kBlock, 0)), -EAGAIN);
    EXPECT_EQ(PENDING(hdc_session_poll(pair.server, HDC_READY_RECV)), 0);
    ASSERT_EQ(PENDING(hdc_take_loan(pair.client, kBlock, 0, &loan)), 0);
    EXPECT_EQ(PENDING(hdc_send_loan(pair.client, &loan, 1, 0)), 0);
    EXPECT_TRUE(readable(hdc_session_fd(pair.server)));
    ASSERT_EQ(PENDING(hdc_recv_view(pair.server, 0, &view)), 0);
    EXPECT_EQ(PENDING(hdc_release_view(pair.server, &view)), 0);
    EXPECT_EQ(PENDING(hdc_next_size(pair.server, 0)), -EAGAIN);
    fill(pair.client, kBlock);
    EXPECT_EQ(PENDING(hdc_send(pair.client, bytes, kBlock, 0)), -EAGAIN);
    EXPECT_EQ(PENDING(hdc_session_await_room(pair.client, 0)), -EAGAIN);
    EXPECT_EQ(PENDING(hdc_session_alive(pair.client)), 0);
    EXPECT_EQ(PENDING(hdc_session_trim(pair.client)), 0);
    drain(pair.server);
    EXPECT_TRUE(works(pair));
}

TEST_F(PendingCancellation, IsIgnoredByAShutdownAndACloseWhichThePeerSees)
{
    Pair pair;
    Blocked receiving([&] { return try_receive(pair.server, kPatience); });
    EXPECT_EQ(PENDING(hdc_session_shutdown(pair.client)), 0);
    EXPECT_EQ(receiving.result(), -EPIPE);
    EXPECT_EQ(PENDING(pair.client.reset()), 0);

    Pair other;
    EXPECT_EQ(PENDING(other.client.reset()), 0);
    EXPECT_EQ(try_receive(other.server, kPatience), -EPIPE);
}

TEST_F(PendingCancellation, DoesNotKeepASendFromWakingThePeer)
{
    const Pair pair;
    for (const int64_t timeout : {int64_t{0}, HDC_FOREVER}) {
        for (const size_t size : {size_t{8}, kBlock}) {
            Blocked receiving([&] { return try_receive(pair.server, kPatience); });
            EXPECT_EQ(PENDING(hdc_send(pair.client, bytes, size, timeout)), 0);
            ASSERT_EQ(receiving.result(), static_cast<ssize_t>(size));
        }
    }
}

TEST_F(PendingCancellation, DoesNotKeepAReceiveFromAnnouncingRoom)
{
    const Pair pair(kNarrow);
    const int fd = hdc_session_fd(pair.client);
    const size_t sent = fill(pair.client, kBlock);
    EXPECT_EQ(hdc_session_poll(pair.client, HDC_READY_SEND), 0);
    EXPECT_EQ(PENDING(drain(pair.server)), static_cast<int64_t>(sent));
    EXPECT_TRUE(readable(fd, kPatience));
}

TEST_F(PendingCancellation, IsIgnoredByCompletionQueues)
{
    const Pair pair;
    const OwnedListener listener = listen_on(name);
    OwnedCq cq;
    ASSERT_EQ(PENDING(hdc_cq_open(nullptr, cq.out())), 0);
    EXPECT_EQ(PENDING(hdc_cq_add_listener(cq, listener, 1)), 0);
    EXPECT_EQ(PENDING(hdc_cq_add_session(cq, pair.server, 2)), 0);
    EXPECT_GE(PENDING(hdc_cq_fd(cq)), 0);
    EXPECT_EQ(PENDING(hdc_cq_poll(cq, &completion, 1, 0)), -EAGAIN);
    must(send_pattern(pair.client, 8, 1));
    EXPECT_EQ(PENDING(hdc_cq_poll(cq, &completion, 1, 0)), 1);
    EXPECT_EQ(PENDING(hdc_cq_pause_session(cq, pair.server, 1)), 0);
    EXPECT_EQ(PENDING(hdc_cq_remove_session(cq, pair.server)), 0);

    Blocked woken([&] { return hdc_cq_poll(cq, &completion, 1, kPatience); });
    EXPECT_EQ(PENDING(hdc_cq_wake(cq)), 0);
    EXPECT_EQ(woken.result(), 0);
    Blocked ended([&] { return hdc_cq_poll(cq, &completion, 1, kPatience); });
    EXPECT_EQ(PENDING(hdc_cq_shutdown(cq)), 0);
    EXPECT_EQ(ended.result(), -ESHUTDOWN);
    EXPECT_EQ(PENDING(cq.reset()), 0);
}

TEST_F(PendingCancellation, IsIgnoredByJetties)
{
    Pair pair;
    OwnedJetty jetty;
    ASSERT_EQ(PENDING(hdc_jetty_open(pair.client, nullptr, jetty.out())), 0);
    pair.client.release();
    Blocked receiving([&] { return try_receive(pair.server, kPatience); });
    EXPECT_EQ(PENDING(post_send(jetty, bytes, 8)), 1);
    EXPECT_EQ(receiving.result(), 8);
    EXPECT_EQ(PENDING(hdc_jetty_poll(jetty, &completion, 1, 0)), 1);
    EXPECT_EQ(PENDING(post_recv(jetty, bytes, 8)), 1);
    EXPECT_EQ(PENDING(hdc_jetty_poll(jetty, &completion, 1, 0)), -EAGAIN);
    EXPECT_EQ(PENDING(hdc_jetty_shutdown(jetty)), 0);
    EXPECT_EQ(next(jetty).status, -ESHUTDOWN);
    EXPECT_EQ(PENDING(jetty.reset()), 0);
}

TEST_F(PendingCancellation, IsIgnoredByMailboxesAndMailers)
{
    OwnedMailbox unused;
    ASSERT_EQ(PENDING(hdc_mailbox_open(name.c_str(), 8, 0, nullptr, unused.out())), 0);
    EXPECT_EQ(PENDING(unused.reset()), 0);

    Office office;
    OwnedMailer mailer;
    {
        const Task joining([&] { mailer = connect_mailer(office.name); });
        hdc_mail mail;
        int64_t code = 0;
        EXPECT_TRUE(eventually([&] {
            code = PENDING(hdc_mailbox_recv(office.mailbox, 0, &mail));
            return code != -EAGAIN;
        }));
        ASSERT_EQ(code, 0);
    }
    Blocked receiving([&] { return office.take(); });
    EXPECT_EQ(PENDING(post(mailer, 7, 0)), 0);
    EXPECT_EQ(receiving.result(), 7);

    const auto posted = static_cast<int64_t>(fill(mailer));
    EXPECT_EQ(PENDING(post(mailer, 0, 0)), -EAGAIN);
    Blocked posting([&] { return post(mailer, 8); });
    EXPECT_GE(PENDING(office.drain()), posted / 2);
    office.drain();
    EXPECT_EQ(posting.result(), 0);
    EXPECT_EQ(PENDING(hdc_mailer_shutdown(mailer)), 0);
    EXPECT_EQ(PENDING(mailer.reset()), 0);
    EXPECT_EQ(PENDING(hdc_mailbox_shutdown(office.mailbox)), 0);
    EXPECT_EQ(PENDING(office.mailbox.reset()), 0);
}

TEST_F(PendingCancellation, IsIgnoredByGroupsAndBufferQueues)
{
    Handle<hdc_group, hdc_group_leave> group;
    ASSERT_EQ(PENDING(hdc_group_join(name.c_str(), nullptr, 0, group.out())), 0);
    const Member other(name);
    const hdc_queue_options open{.everyone = HDC_RIGHT_ALL};
    uint32_t queue;
    ASSERT_EQ(PENDING(hdc_queue_create(group, "queue", &open, &queue)), 0);
    EXPECT_EQ(PENDING(hdc_queue_find(group, "queue", 0, &queue)), 0);
    EXPECT_EQ(PENDING(hdc_queue_grant(group, queue, getpid(), HDC_RIGHT_ALL)), 0);
    EXPECT_EQ(PENDING(hdc_queue_attach(other, queue, 0)), HDC_RIGHT_ALL);
    EXPECT_GE(PENDING(hdc_queue_fd(other, queue, HDC_READY_RECV)), 0);
    EXPECT_EQ(PENDING(other.take(queue)), -EAGAIN);

    Blocked taking([&] { return other.take(queue, kPatience); });
    EXPECT_EQ(PENDING(hdc_enqueue_copy(group, queue, bytes, 8, nullptr, 0, 0)), 0);
    EXPECT_EQ(taking.result(), 0);

    hdc_route route{queue, other.create(1), 0};
    EXPECT_EQ(PENDING(hdc_routes_bind(group, &route, 1)), 0);
    EXPECT_EQ(PENDING(other.put(queue, 7)), 0);
    EXPECT_EQ(other.take(route.destination, kPatience), 7);
    EXPECT_EQ(PENDING(hdc_routes_unbind(group, &route, 1)), 0);
    EXPECT_EQ(PENDING(hdc_group_members(group, nullptr, 0)), 2);
    EXPECT_EQ(PENDING(hdc_group_trim(group)), 0);
    EXPECT_EQ(PENDING(hdc_queue_detach(other, queue)), 0);
    EXPECT_EQ(PENDING(hdc_queue_destroy(group, queue)), 0);
    EXPECT_EQ(PENDING(hdc_group_shutdown(group)), 0);
    EXPECT_EQ(PENDING(group.reset()), 0);
    EXPECT_TRUE(other.becomes_alone());
}

TEST_F(PendingCancellation, IsIgnoredInsideTheLogCallback)
{
    Pair pair;
    const Member self(name);
    const uint32_t queue = self.create(1);
    const SlowLog log(pthread_testcancel);
    EXPECT_EQ(PENDING(hdc_send(pair.client, bytes, 8, 0)), 0);
    EXPECT_EQ(PENDING(hdc_recv(pair.server, bytes, 8, 0)), 8);
    EXPECT_EQ(PENDING(self.put(queue, 7)), 0);
    EXPECT_EQ(PENDING(self.take(queue)), 7);
    EXPECT_EQ(PENDING(pair.client.reset()), 0);
    for (const hdc_operation operation :
         {HDC_OP_SEND, HDC_OP_RECV, HDC_OP_ENQUEUE, HDC_OP_DEQUEUE, HDC_OP_CLOSE})
        EXPECT_TRUE(log.heard_of(operation)) << hdc_operation_name(operation);
}

} // namespace
} // namespace hdc::test
