// SPDX-License-Identifier: GPL-2.0 OR MIT
// A mailbox in an event loop, by its descriptor or in a completion queue.
#include "waiting/fixture.hpp"

namespace hdc::test {
namespace {

// The same stories are told of both ways to wait.
class MailboxEvents : public LeakChecked {
protected:
    virtual bool wakes(int64_t timeout_ns) = 0;

    // Receives only after a wake-up. One that never comes gives ETIMEDOUT.
    int await(hdc_mail &mail)
    {
        while (wakes(kPatience))
            if (const int code = hdc_mailbox_recv(office.mailbox, 0, &mail); code != -EAGAIN)
                return code;
        return -ETIMEDOUT;
    }

    hdc_mail await()
    {
        hdc_mail mail{};
        must(await(mail));
        return mail;
    }

    bool goes_quiet()
    {
        return eventually([&] {
            EXPECT_EQ(office.take(0), -EAGAIN);
            return !wakes(0);
        });
    }

    void follow_a_client(hdc_mail_kind departure)
    {
        const Baton step;
        EXPECT_TRUE(goes_quiet());
        Child client([&] {
            const OwnedMailer mailer = connect_mailer(office.name);
            step.take();
            must(post(mailer, 1));
            must(post(mailer, 2));
            step.take();
        });
        EXPECT_EQ(await().kind, HDC_MAIL_JOINED);
        EXPECT_TRUE(goes_quiet());
        step.pass();
        for (const uint32_t number : {1, 2}) {
            const hdc_mail mail = await();
            EXPECT_EQ(mail.aux, number);
            must(hdc_mailbox_free(office.mailbox, &mail));
        }
        EXPECT_TRUE(goes_quiet());
        if (departure == HDC_MAIL_QUIT)
            step.pass();
        else
            client.kill();
        EXPECT_EQ(await().kind, departure);
        EXPECT_TRUE(goes_quiet());
    }

    void respect_a_pin()
    {
        const OwnedMailer pinned = office.join();
        const OwnedMailer other = office.join();
        must(hdc_mailbox_pin(office.mailbox, 0));
        must(post(other, 1));
        EXPECT_TRUE(goes_quiet());
        must(post(pinned, 2));
        EXPECT_EQ(await().aux, 2U);
        EXPECT_TRUE(goes_quiet());
        must(hdc_mailbox_unpin(office.mailbox));
        EXPECT_EQ(await().aux, 1U);
    }

    void report_an_undone_receive()
    {
        const OwnedMailer mailer = office.join();
        must(post(mailer, 7));
        hdc_mail mail = await();
        for (const auto undo : {hdc_mailbox_rollback, hdc_mailbox_defer}) {
            EXPECT_TRUE(goes_quiet());
            must(undo(office.mailbox, &mail));
            mail = await();
            EXPECT_EQ(mail.aux, 7U);
        }
    }

    // Each slot is posted only after the last has been answered, so one lost wake-up stops the run.
    void serve_at_random_moments(const std::function<int(hdc_mail &)> &receive) const
    {
        const auto count = static_cast<uint32_t>(scaled(2000));
        Remote remote([&](hdc_session *answers) {
            const OwnedMailer mailer = connect_mailer(office.name);
            RandomPauses pauses;
            for (uint32_t number = 0; number < count; number++) {
                pauses.pause();
                must(post(mailer, number));
                must(try_receive(answers, kPatience));
            }
        });
        hdc_mail mail{};
        must(receive(mail));
        ASSERT_EQ(mail.kind, HDC_MAIL_JOINED);
        for (uint32_t number = 0; number < count; number++) {
            must(receive(mail));
            ASSERT_EQ(mail.aux, number);
            must(hdc_mailbox_free(office.mailbox, &mail));
            must(hdc_send(remote.session, nullptr, 0, kPatience));
        }
        must(receive(mail));
        EXPECT_EQ(mail.kind, HDC_MAIL_QUIT);
        remote.child.join();
    }

    Office office;
};

class MailboxDescriptor : public MailboxEvents {
protected:
    bool wakes(int64_t timeout_ns) override { return readable(fd, timeout_ns); }

    const int fd = hdc_mailbox_fd(office.mailbox);
};

TEST_F(MailboxDescriptor, IsReadableForAJoinASlotAndADeparture)
{
    EXPECT_EQ(hdc_mailbox_fd(office.mailbox), fd);
    EXPECT_EQ(hdc_mailbox_fd(nullptr), -EINVAL);
    follow_a_client(HDC_MAIL_QUIT);
    follow_a_client(HDC_MAIL_DIED);
}

TEST_F(MailboxDescriptor, IsReadableForASlotThatCameBeforeItWasMade)
{
    const Office other;
    const OwnedMailer mailer = other.join();
    must(post(mailer, 1));
    must(post(mailer, 2));
    EXPECT_EQ(other.take(), 1);
    EXPECT_TRUE(readable(hdc_mailbox_fd(other.mailbox)));
}

TEST_F(MailboxDescriptor, IsReadableOnceTheMailboxHasEnded)
{
    EXPECT_TRUE(goes_quiet());
    hdc_mailbox_shutdown(office.mailbox);
    hdc_mail mail;
    EXPECT_EQ(await(mail), -ESHUTDOWN);

    const Office for_one({}, 1);
    const int other = hdc_mailbox_fd(for_one.mailbox);
    for_one.join();
    EXPECT_EQ(for_one.receive().kind, HDC_MAIL_QUIT);
    EXPECT_TRUE(readable(other, kPatience));
    EXPECT_EQ(for_one.take(0), -EPIPE);
}

TEST_F(MailboxDescriptor, RespectsAPin)
{
    respect_a_pin();
}

TEST_F(MailboxDescriptor, IsReadableAfterARollbackOrADefer)
{
    report_an_undone_receive();
}

TEST_F(MailboxDescriptor, LosesNoWakeUpFromAnotherProcess)
{
    for (const auto trigger : EventLoop::kTriggers) {
        const EventLoop loop(fd, trigger);
        serve_at_random_moments([&](hdc_mail &mail) {
            return static_cast<int>(
                loop.retry([&] { return hdc_mailbox_recv(office.mailbox, 0, &mail); }));
        });
    }
}

TEST_F(MailboxDescriptor, IsRefusedInAForkedChild)
{
    Child([&] { EXPECT_EQ(hdc_mailbox_fd(office.mailbox), -EBADF); }).join();
}

class MailboxInCq : public MailboxEvents {
protected:
    MailboxInCq() { must(hdc_cq_add_mailbox(cq, office.mailbox, 1)); }

    bool wakes(int64_t timeout_ns) override
    {
        hdc_completion one{};
        if (hdc_cq_poll(cq, &one, 1, timeout_ns) != 1)
            return false;
        EXPECT_EQ(one.cookie, 1U);
        EXPECT_EQ(one.events, HDC_CQ_DATA);
        return true;
    }

    OwnedCq cq = open_cq();
};

TEST_F(MailboxInCq, ReportsAJoinASlotAndADeparture)
{
    follow_a_client(HDC_MAIL_QUIT);
    follow_a_client(HDC_MAIL_DIED);
}

TEST_F(MailboxInCq, RepeatsDataUntilTheSlotIsReceived)
{
    const OwnedMailer mailer = office.join();
    must(post(mailer, 7));
    for (int i = 0; i < 3; i++)
        EXPECT_TRUE(reports(cq, 1, HDC_CQ_DATA));
    EXPECT_EQ(office.take(0), 7);
    EXPECT_TRUE(goes_quiet());
}

TEST_F(MailboxInCq, RespectsAPin)
{
    respect_a_pin();
}

TEST_F(MailboxInCq, ReportsASlotAgainAfterARollbackOrADefer)
{
    report_an_undone_receive();
}

TEST_F(MailboxInCq, WakesAnotherThreadAfterARollback)
{
    const OwnedMailer mailer = office.join();
    must(post(mailer, 7));
    const hdc_mail mail = await();
    EXPECT_TRUE(goes_quiet());
    Task polling([&] { wakes(HDC_FOREVER); });
    EXPECT_TRUE(eventually([&] { return asleep(polling.id()); }));
    must(hdc_mailbox_rollback(office.mailbox, &mail));
}

TEST_F(MailboxInCq, ReportsTheEndOnce)
{
    EXPECT_TRUE(goes_quiet());
    hdc_mailbox_shutdown(office.mailbox);
    EXPECT_TRUE(reports(cq, 1, HDC_CQ_ENDED, -ESHUTDOWN));
    EXPECT_TRUE(is_quiet(cq));

    const Office for_one({}, 1);
    must(hdc_cq_add_mailbox(cq, for_one.mailbox, 2));
    for_one.join();
    EXPECT_TRUE(reports(cq, 2, HDC_CQ_DATA));
    EXPECT_EQ(for_one.receive().kind, HDC_MAIL_QUIT);
    EXPECT_TRUE(reports(cq, 2, HDC_CQ_ENDED, -EPIPE));
    EXPECT_TRUE(is_quiet(cq));
}

TEST_F(MailboxInCq, IsInOneQueueAtATime)
{
    const OwnedCq other = open_cq();
    EXPECT_EQ(hdc_cq_add_mailbox(cq, office.mailbox, 2), -EBUSY);
    EXPECT_EQ(hdc_cq_add_mailbox(other, office.mailbox, 2), -EBUSY);
    EXPECT_EQ(hdc_cq_remove_mailbox(other, office.mailbox), -ENOENT);
    EXPECT_EQ(hdc_cq_add_mailbox(other, nullptr, 2), -EINVAL);

    const OwnedMailer mailer = office.join();
    must(post(mailer, 7));
    EXPECT_EQ(hdc_cq_remove_mailbox(cq, office.mailbox), 0);
    EXPECT_EQ(hdc_cq_remove_mailbox(cq, office.mailbox), -ENOENT);
    EXPECT_TRUE(is_quiet(cq));
    EXPECT_EQ(hdc_cq_add_mailbox(other, office.mailbox, 2), 0);
    EXPECT_TRUE(reports(other, 2, HDC_CQ_DATA));
}

TEST_F(MailboxInCq, MayBeClosedBeforeOrAfterTheQueue)
{
    const OwnedMailer mailer = office.join();
    must(post(mailer, 1));
    must(post(mailer, 2));
    cq = open_cq();
    EXPECT_EQ(office.take(), 1);
    EXPECT_EQ(hdc_cq_add_mailbox(cq, office.mailbox, 2), 0);
    EXPECT_TRUE(reports(cq, 2, HDC_CQ_DATA));
    office.mailbox.reset();
    EXPECT_TRUE(is_quiet(cq));
}

TEST_F(MailboxInCq, LosesNoWakeUpFromAnotherProcess)
{
    serve_at_random_moments([&](hdc_mail &mail) { return await(mail); });
}

TEST_F(MailboxInCq, IsRefusedInAForkedChild)
{
    Child([&] {
        const Office own;
        EXPECT_EQ(hdc_cq_add_mailbox(cq, own.mailbox, 2), -EBADF);
        EXPECT_EQ(hdc_cq_add_mailbox(open_cq(), office.mailbox, 2), -EBADF);
        EXPECT_EQ(hdc_cq_remove_mailbox(cq, office.mailbox), -EBADF);
        office.mailbox.reset();
        cq.reset();
    }).join();
    follow_a_client(HDC_MAIL_QUIT);
}

} // namespace
} // namespace hdc::test
