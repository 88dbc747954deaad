// SPDX-License-Identifier: GPL-2.0 OR MIT
// A wait is a cancellation point.
#include "waiting/fixture.hpp"

#include <csignal>
#include <sys/wait.h>

namespace hdc::test {
namespace {

constexpr hdc_wait_policy kPolicies[] = {HDC_WAIT_ADAPTIVE, HDC_WAIT_SLEEP, HDC_WAIT_SPIN};

class CancelledWait : public LeakChecked {
protected:
    void under_each_policy(const std::function<void()> &body)
    {
        for (const hdc_wait_policy each : kPolicies) {
            SCOPED_TRACE(testing::Message() << "wait policy " << each);
            policy = each;
            options.wait_policy = each;
            body();
        }
    }

    // The cancellation comes during the wait, with and without a time limit, and then before it.
    testing::AssertionResult cancels(const std::function<void(int64_t)> &wait) const
    {
        for (const int64_t timeout : {HDC_FOREVER, 10 * kPatience}) {
            Task waiting([&] { wait(timeout); });
            if (policy == HDC_WAIT_SPIN)
                usleep(kBrief / 1000);
            else
                EXPECT_TRUE(eventually([&] { return asleep(waiting.id()); }));
            waiting.cancel();
            if (!waiting.join())
                return testing::AssertionFailure() << "the call returned";
        }
        Task late([&] {
            pthread_cancel(pthread_self());
            wait(HDC_FOREVER);
        });
        return testing::AssertionResult(late.join())
               << "the call returned, though cancelled before";
    }

    hdc_wait_policy policy = HDC_WAIT_ADAPTIVE;
    hdc_options options = kNarrow;
    const std::string name = unique_name();
    std::vector<std::byte> bytes = pattern(kLarge, 0);
    hdc_completion completion{};
};

// `call` waits for as long as `timeout` says.
#define EXPECT_CANCELS(call) EXPECT_TRUE(cancels([&](int64_t timeout) { call; }))

TEST_F(CancelledWait, ForAMessageLeavesTheSessionWorking)
{
    under_each_policy([&] {
        const Pair pair(options);
        hdc_recv_slot slot{bytes.data(), bytes.size(), 0};
        hdc_view view;
        EXPECT_CANCELS(hdc_recv(pair.server, bytes.data(), bytes.size(), timeout));
        EXPECT_CANCELS(hdc_recv_batch(pair.server, &slot, 1, timeout));
        EXPECT_CANCELS(hdc_recv_view(pair.server, timeout, &view));
        EXPECT_CANCELS(hdc_next_size(pair.server, timeout));
        EXPECT_TRUE(works(pair));

        const int fd = hdc_session_fd(pair.server);
        EXPECT_EQ(try_receive(pair.server), -EAGAIN);
        must(send_pattern(pair.client, 8, 1));
        EXPECT_TRUE(readable(fd, kPatience));
    });
}

TEST_F(CancelledWait, ForRoomSendsNothingAndLeavesTheSessionWorking)
{
    under_each_policy([&] {
        for (const size_t size : {4 * kKiB, kBlock}) {
            const Pair pair(options);
            const size_t sent = fill(pair.client, size);
            const iovec piece{bytes.data(), size};
            EXPECT_CANCELS(hdc_send(pair.client, bytes.data(), size, timeout));
            EXPECT_CANCELS(hdc_sendv(pair.client, &piece, 1, timeout));
            EXPECT_CANCELS(hdc_send_batch(pair.client, &piece, 1, timeout));
            EXPECT_CANCELS(hdc_session_await_room(pair.client, timeout));
            EXPECT_EQ(drain(pair.server), sent);
            EXPECT_TRUE(works(pair));
        }
    });
}

TEST_F(CancelledWait, ToTakeOrSendALoanLeavesTheLoansAsTheyWere)
{
    options.max_message_size = AllLent::kLoan;
    under_each_policy([&] {
        const Pair pair(options);
        hdc_loan loans[5];
        for (hdc_loan &loan : std::span(loans, 4))
            must(hdc_take_loan(pair.client, AllLent::kLoan, 0, &loan));
        must(hdc_send_loan(pair.client, &loans[0], 1, 0));
        EXPECT_CANCELS(hdc_take_loan(pair.client, AllLent::kLoan, timeout, &loans[4]));

        const size_t sent = 1 + fill(pair.client, 4 * kKiB) + fill(pair.client, 1);
        EXPECT_CANCELS(hdc_send_loan(pair.client, &loans[1], 1, timeout));
        EXPECT_EQ(drain(pair.server), sent);
        EXPECT_EQ(hdc_send_loan(pair.client, &loans[1], 1, 0), 0);
        EXPECT_EQ(hdc_take_loan(pair.client, AllLent::kLoan, 0, &loans[4]), 0);
    });
}

TEST_F(CancelledWait, ForAClientLeavesTheListenerWorking)
{
    under_each_policy([&] {
        const OwnedListener listener = listen_on(name, options);
        hdc_session *session = nullptr;
        EXPECT_CANCELS(hdc_accept(listener, timeout, &session));
        EXPECT_TRUE(works(Pair(listener, name)));
    });
}

TEST_F(CancelledWait, ToConnectLeavesNothingBehind)
{
    under_each_policy([&] {
        const OwnedListener listener = listen_on(name);
        const Resources before = Resources::count();
        hdc_session *session = nullptr;
        EXPECT_CANCELS(hdc_connect(name.c_str(), &options, timeout, &session));
        EXPECT_EQ(Resources::count(), before);
        EXPECT_EQ(hdc_accept(listener, 0, &session), -EAGAIN);
        EXPECT_TRUE(works(Pair(listener, name)));
    });
}

TEST_F(CancelledWait, ForTheListenersAnswerLeavesTheConnectorWorking)
{
    under_each_policy([&] {
        const OwnedListener listener = listen_on(name);
        const OwnedConnector connector = start_connect(name, options);
        hdc_session *session = nullptr;
        EXPECT_CANCELS(hdc_connector_finish(connector, timeout, &session));
        const Task accepting([&] { must(send_pattern(accept_from(listener), 8, 1)); });
        OwnedSession client;
        must(hdc_connector_finish(connector, kPatience, client.out()));
        EXPECT_TRUE(receives(client, 8, 1));
    });
}

TEST_F(CancelledWait, ForACompletionLeavesTheQueueWorking)
{
    under_each_policy([&] {
        const Pair pair(options);
        const OwnedCq cq = open_cq(options);
        must(hdc_cq_add_session(cq, pair.server, 1));
        for (uint64_t key = 0; key < 2; key++) {
            EXPECT_CANCELS(hdc_cq_poll(cq, &completion, 1, timeout));
            must(send_pattern(pair.client, 8, key));
            EXPECT_TRUE(reports(cq, 1, HDC_CQ_DATA));
            EXPECT_TRUE(receives(pair.server, 8, key));
        }
    });
}

TEST_F(CancelledWait, OnAJettyLeavesItsRequestsOutstanding)
{
    under_each_policy([&] {
        Pair pair(options);
        const OwnedJetty jetty = open_jetty(pair.server);
        must(post_recv(jetty, bytes.data(), bytes.size(), 7));
        EXPECT_CANCELS(hdc_jetty_poll(jetty, &completion, 1, timeout));
        must(send_pattern(pair.client, kLarge, 1));
        EXPECT_EQ(next(jetty).request, 7U);
        EXPECT_TRUE(has_pattern(bytes, 1));
    });
}

TEST_F(CancelledWait, ForMailOrASlotLeavesBothEndsWorking)
{
    under_each_policy([&] {
        const Office office(options);
        hdc_mail mail;
        EXPECT_CANCELS(hdc_mailbox_recv(office.mailbox, timeout, &mail));
        const OwnedMailer mailer = office.join();
        EXPECT_CANCELS(hdc_mailbox_recv(office.mailbox, timeout, &mail));
        const auto posted = static_cast<int64_t>(fill(mailer));
        hdc_slot slot;
        EXPECT_CANCELS(hdc_mailer_alloc(mailer, timeout, &slot));
        for (int64_t number = 0; number < posted; number++)
            ASSERT_EQ(office.take(), number);
        must(post(mailer, 7));
        EXPECT_EQ(office.take(), 7);
    });
}

TEST_F(CancelledWait, ToJoinAMailboxLeavesNothingBehind)
{
    under_each_policy([&] {
        const Office office;
        const Resources before = Resources::count();
        hdc_mailer *mailer = nullptr;
        EXPECT_CANCELS(hdc_mailer_connect(office.name.c_str(), &options, timeout, &mailer));
        EXPECT_EQ(Resources::count(), before);
        must(post(office.join(), 7));
        EXPECT_EQ(office.take(), 7);
    });
}

TEST_F(CancelledWait, ToDequeueLeavesTheQueueWorking)
{
    under_each_policy([&] {
        const Member self(name, 0, policy);
        const uint32_t queue = self.create(1);
        hdc_buffer buffer;
        hdc_message message{bytes.data(), bytes.size(), nullptr, 0, 0};
        EXPECT_CANCELS(hdc_dequeue(self, queue, timeout, &buffer));
        EXPECT_CANCELS(hdc_dequeue_copy(self, queue, timeout, &message));
        EXPECT_CANCELS(hdc_queue_peek(self, queue, timeout, &message));
        must(self.put(queue, 7));
        EXPECT_EQ(self.take(queue), 7);
        EXPECT_EQ(hdc_queue_destroy(self, queue), 0);
    });
}

TEST_F(CancelledWait, ToEnqueueKeepsTheCallersBufferAndFreesACopy)
{
    under_each_policy([&] {
        const Member self(name, 0, policy);
        const uint32_t queue = self.create(1);
        must(self.put(queue, 7));
        const hdc_buffer buffer = self.alloc(8);
        EXPECT_CANCELS(hdc_enqueue(self, queue, buffer.handle, timeout));
        EXPECT_CANCELS(hdc_enqueue_copy(self, queue, bytes.data(), kLarge, nullptr, 0, timeout));
        EXPECT_EQ(self.info().buffers, 2U);
        EXPECT_EQ(self.drain(queue), std::vector<int64_t>{7});
        EXPECT_EQ(hdc_enqueue(self, queue, buffer.handle, 0), 0);
        EXPECT_EQ(hdc_queue_destroy(self, queue), 0);
        EXPECT_EQ(self.info().buffers, 0U);
    });
}

TEST_F(CancelledWait, ForAQueueOrARightLeavesTheMemberWorking)
{
    const Baton made;
    const Baton done;
    const Child owner([&] {
        const Member other(name);
        uint32_t queue;
        must(hdc_queue_create(other, "private", nullptr, &queue));
        made.pass(queue);
        const auto guest = static_cast<pid_t>(done.take());
        must(hdc_queue_grant(other, queue, guest, HDC_RIGHT_ENQUEUE));
        stay();
    });
    const auto queue = static_cast<uint32_t>(made.take());
    under_each_policy([&] {
        const Member self(name, 0, policy);
        uint32_t found;
        EXPECT_CANCELS(hdc_queue_find(self, "missing", timeout, &found));
        EXPECT_CANCELS(hdc_queue_attach(self, queue, timeout));
        EXPECT_EQ(hdc_queue_find(self, "private", 0, &found), 0);
        if (policy == std::end(kPolicies)[-1]) {
            done.pass(getpid());
            EXPECT_EQ(hdc_queue_attach(self, queue, kPatience), HDC_RIGHT_ENQUEUE);
        }
    });
}

TEST_F(CancelledWait, ToJoinAGroupLeavesNothingBehind)
{
    const Baton founded;
    const Child founder([&] {
        const Member only(name);
        founded.pass();
        stay();
    });
    founded.take();
    kill(founder.pid(), SIGSTOP);
    ASSERT_TRUE(has_changed(founder, WSTOPPED));
    const Resources before = Resources::count();
    hdc_group *group = nullptr;
    EXPECT_CANCELS(hdc_group_join(name.c_str(), nullptr, timeout, &group));
    EXPECT_CANCELS(hdc_group_join_once(name.c_str(), timeout, &group));
    EXPECT_EQ(Resources::count(), before);
    kill(founder.pid(), SIGCONT);
    const Member self(name);
    EXPECT_TRUE(eventually([&] { return self.info().members == 2; }));
}

TEST_F(CancelledWait, PassesTheWakeUpOnToTheOtherWaiters)
{
    const Pair pair;
    const Member self(name);
    const uint32_t queue = self.create(1);
    const auto check = [](const std::function<ssize_t(int64_t)> &wait,
                          const std::function<int()> &wake) {
        Task first([&] { wait(HDC_FOREVER); });
        EXPECT_TRUE(eventually([&] { return asleep(first.id()); }));
        Blocked second([&] { return wait(kPatience); });
        first.cancel();
        EXPECT_TRUE(first.join());
        must(wake());
        EXPECT_EQ(second.result(), 8);
    };
    check([&](int64_t timeout) { return hdc_recv(pair.server, bytes.data(), 8, timeout); },
          [&] { return send_pattern(pair.client, 8, 1); });
    check([&](int64_t timeout) { return self.take(queue, timeout); },
          [&] { return self.put(queue, 8); });
}

TEST_F(CancelledWait, GoesOnWhileTheCallerHasCancellationDisabled)
{
    const Pair pair;
    const Member self(name);
    const uint32_t queue = self.create(1);
    Task task([&] {
        int state = PTHREAD_CANCEL_ENABLE;
        pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state);
        pthread_cancel(pthread_self());
        EXPECT_EQ(try_receive(pair.server, kBrief), -ETIMEDOUT);
        EXPECT_EQ(self.take(queue, kBrief), -ETIMEDOUT);
        pthread_testcancel();
    });
    EXPECT_FALSE(task.join());
}

} // namespace
} // namespace hdc::test
