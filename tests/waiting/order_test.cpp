// SPDX-License-Identifier: GPL-2.0 OR MIT
// Whose turn it is, and news that other news could hide.
#include "waiting/fixture.hpp"

namespace hdc::test {
namespace {

class Turns : public LeakChecked {
protected:
    const Office office;
    const OwnedMailer clients[3] = {office.join(), office.join(), office.join()};
};

// Two clients keep one request outstanding each, and the third has many.
TEST_F(Turns, ReachEveryClientThoughEachSlotIsPinnedOrRolledBack)
{
    constexpr uint32_t kSlots = 30;
    for (const bool pinning : {true, false}) {
        for (uint32_t number = 0; number < kSlots + 2; number++)
            must(post(clients[std::min(number, 2U)], number));
        uint32_t of_the_third = 0;
        for (uint32_t served = 0, previous = 2; served < kSlots; served++) {
            hdc_mail mail = office.receive();
            must(pinning ? hdc_mailbox_pin(office.mailbox, mail.client)
                         : hdc_mailbox_rollback(office.mailbox, &mail));
            mail = pinning ? mail : office.receive();
            must(hdc_mailbox_free(office.mailbox, &mail));
            must(hdc_mailbox_unpin(office.mailbox));
            if (previous != 2)
                must(post(clients[previous], 0));
            previous = mail.client;
            of_the_third += mail.client == 2;
        }
        EXPECT_GE(of_the_third, kSlots / 3 - 1);
        office.drain();
    }
}

TEST_F(Turns, GoToTheLatestRollbackFirst)
{
    for (uint32_t number = 0; number < 6; number++)
        must(post(clients[number % 3], number));
    usleep(1000);
    const hdc_mail first = office.receive(), second = office.receive();
    office.receive();
    must(hdc_mailbox_rollback(office.mailbox, &first));
    must(hdc_mailbox_rollback(office.mailbox, &second));
    EXPECT_EQ(office.take(), second.aux);
    EXPECT_EQ(office.take(), first.aux);
}

using HiddenNews = LeakChecked;

TEST_F(HiddenNews, OfAnIdleSessionIsFoundBeforeAPollGivesEagain)
{
    const Pair low({.priority = HDC_PRIORITY_LOW}), high;
    const OwnedCq cq = open_cq();
    must(hdc_cq_add_session(cq, low.server, 1));
    must(hdc_cq_add_session(cq, high.server, 2));
    must(hdc_cq_fd(cq));
    for (int round = 0; round < 20; round++) {
        hdc_completion news;
        must(hdc_send(low.client, "", 0, 0));
        ASSERT_EQ(hdc_cq_poll(cq, &news, 1, 0), 1);
        must(try_receive(low.server));
        must(hdc_send(high.client, "", 0, 0));
        ASSERT_EQ(hdc_cq_poll(cq, &news, 1, 0), 1);
        must(try_receive(high.server));
        ASSERT_EQ(hdc_cq_poll(cq, &news, 1, 0), -EAGAIN);
    }
}

TEST_F(HiddenNews, OfAPausedSessionsEndComesOnceItsLastMessageIsReceived)
{
    const Pair pair;
    const OwnedCq cq = open_cq();
    must(hdc_cq_add_session(cq, pair.server, 1));
    must(hdc_cq_pause_session(cq, pair.server, 1));
    must(hdc_send(pair.client, "", 0, 0));
    hdc_session_shutdown(pair.client);
    hdc_completion none;
    EXPECT_EQ(hdc_cq_poll(cq, &none, 1, kBrief), -ETIMEDOUT);
    must(try_receive(pair.server));
    EXPECT_TRUE(reports(cq, 1, HDC_CQ_ENDED, -EPIPE));
}

} // namespace
} // namespace hdc::test
