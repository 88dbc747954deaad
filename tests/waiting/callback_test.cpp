// SPDX-License-Identifier: GPL-2.0 OR MIT
// The log callback may make any call. Each case runs in a Task, so that a deadlock fails it.
#include "waiting/fixture.hpp"

#include <set>

namespace hdc::test {
namespace {

class LogCallback : public LeakChecked {
protected:
    static void fail_a_call()
    {
        OwnedSession session;
        EXPECT_EQ(hdc_connect(unique_name().c_str(), nullptr, 0, session.out()), -ECONNREFUSED);
    }

    // The callback posts to the jetty and polls, inside a post and then inside a poll. Every
    // request has to complete once. A lock that is biased lets its holder in again, so both kinds
    // are tried.
    static void reenter_jetty(bool on_queue)
    {
        for (const int earlier_calls : {0, kCallsToBias}) {
            Pair pair;
            const OwnedCq cq = open_cq();
            const OwnedJetty jetty =
                open_jetty(pair.client, on_queue ? static_cast<hdc_cq *>(cq) : nullptr);
            std::multiset<uint64_t> posted;
            std::multiset<uint64_t> completed;
            const auto send = [&] {
                EXPECT_EQ(post_send(jetty, "message", 8, *posted.insert(posted.size())), 1);
            };
            const auto collect = [&](int64_t timeout) {
                hdc_completion one{};
                const ssize_t count = on_queue ? hdc_cq_poll(cq, &one, 1, timeout)
                                               : hdc_jetty_poll(jetty, &one, 1, timeout);
                EXPECT_EQ(one.status, 0);
                return count == 1 && completed.insert(one.request) != completed.end();
            };
            Task([&] {
                for (int i = 0; i < earlier_calls; i++) {
                    send();
                    collect(kPatience);
                }
                const SlowLog log([&] {
                    send();
                    collect(0);
                });
                send();
                char buffer[8];
                EXPECT_EQ(post_recv(jetty, buffer, 8, *posted.insert(posted.size())), 1);
                EXPECT_EQ(send_pattern(pair.server, 8, 1), 0);
                while (completed.size() < posted.size() && collect(kPatience)) {
                }
                EXPECT_FALSE(collect(0));
                EXPECT_TRUE(log.heard_of(HDC_OP_SEND) && log.heard_of(HDC_OP_RECV));
            }).join();
            EXPECT_EQ(completed, posted);
            EXPECT_EQ(drain(pair.server), posted.size() - 1);
        }
    }
};

TEST_F(LogCallback, MayUseTheJettyWhoseCallWasSlow)
{
    reenter_jetty(false);
}

TEST_F(LogCallback, MayUseTheCompletionQueueWhosePollWasSlow)
{
    reenter_jetty(true);
}

TEST_F(LogCallback, MayChangeTheMembersOfTheCompletionQueueWhosePollWasSlow)
{
    Pair pair;
    const Pair other;
    const OwnedCq cq = open_cq();
    const OwnedJetty jetty = open_jetty(pair.client, cq, 1);
    must(hdc_cq_add_session(cq, other.server, 2));
    char buffer[8];
    must(post_recv(jetty, buffer, sizeof buffer));
    must(send_pattern(pair.server, 8, 1));
    Task([&] {
        const SlowLog log([&] {
            EXPECT_EQ(hdc_cq_remove_session(cq, other.server), 0);
            EXPECT_EQ(hdc_cq_add_session(cq, other.server, 3), 0);
        });
        EXPECT_TRUE(reports(cq, 1, HDC_CQ_RECEIVED));
    }).join();
    must(send_pattern(other.client, 8, 1));
    EXPECT_TRUE(reports(cq, 3, HDC_CQ_DATA));
}

TEST_F(LogCallback, MayUseTheMailboxWhoseCallWasSlow)
{
    const Office office;
    Child client([&] { must(post(connect_mailer(office.name), 7)); });
    Task([&] {
        const SlowLog log([&] {
            EXPECT_EQ(hdc_mailbox_unpin(office.mailbox), 0);
            EXPECT_EQ(hdc_mailbox_get_client(office.mailbox, 1, nullptr, nullptr), -ENOENT);
        });
        EXPECT_EQ(office.receive().kind, HDC_MAIL_JOINED);
        EXPECT_EQ(office.take(), 7);
        EXPECT_EQ(office.receive().kind, HDC_MAIL_QUIT);
        for (const hdc_operation operation : {HDC_OP_ACCEPT, HDC_OP_RECV, HDC_OP_CLOSE})
            EXPECT_TRUE(log.heard_of(operation)) << hdc_operation_name(operation);
    }).join();
    client.join();
}

TEST_F(LogCallback, MayPostAndReceiveInsideAPostAndAReceive)
{
    const Office office;
    const OwnedMailer mailer = office.join();
    Task([&] {
        {
            const SlowLog log([&] { EXPECT_EQ(post(mailer, 2), 0); });
            EXPECT_EQ(post(mailer, 1), 0);
        }
        int64_t inner = 0;
        const SlowLog log([&] { inner = office.take(); });
        EXPECT_EQ(office.take(), 1);
        EXPECT_EQ(inner, 2);
    }).join();
}

TEST_F(LogCallback, MayUseTheSessionAndTheBufferQueueWhoseCallsWereSlow)
{
    const Pair pair;
    const Member self(unique_name());
    const uint32_t queue = self.create(2);
    Task([&] {
        {
            const SlowLog log([&] { EXPECT_EQ(send_pattern(pair.client, 8, 2), 0); });
            EXPECT_EQ(send_pattern(pair.client, 8, 1), 0);
        }
        const SlowLog log([&] { EXPECT_EQ(self.put(queue, 2), 0); });
        EXPECT_EQ(self.put(queue, 1), 0);
    }).join();
    EXPECT_TRUE(receives(pair.server, 8, 1));
    EXPECT_TRUE(receives(pair.server, 8, 2));
    EXPECT_EQ(self.drain(queue), (std::vector<int64_t>{1, 2}));
}

TEST_F(LogCallback, LeavesTheErrorThatCameBeforeASlowClose)
{
    Pair pair;
    const SlowLog log(fail_a_call);
    EXPECT_EQ(try_receive(pair.client), -EAGAIN);
    const std::string error = hdc_last_error();
    pair.client.reset();
    EXPECT_TRUE(log.heard_of(HDC_OP_CLOSE));
    EXPECT_EQ(hdc_last_error(), error);
}

} // namespace
} // namespace hdc::test
