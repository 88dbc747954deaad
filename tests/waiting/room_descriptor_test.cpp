// SPDX-License-Identifier: GPL-2.0 OR MIT
// hdc_session_room_fd() and hdc_mailer_fd().
#include "waiting/fixture.hpp"

namespace hdc::test {
namespace {

using RoomDescriptor = LeakChecked;
using MailerDescriptor = LeakChecked;

// More than the rings that a socket's buffer holds.
constexpr int kManyRounds = 400;

// A descriptor may wake for nothing, but failed attempts have to make it quiet.
bool goes_quiet(int fd, const std::function<int()> &attempt)
{
    return eventually([&] { return attempt() == -EAGAIN && !readable(fd); });
}

TEST_F(RoomDescriptor, IsReadableExceptWhileTheLastSendWouldStillWait)
{
    for (const size_t size : {4 * kKiB, kBlock}) {
        const Pair pair(kNarrow);
        const int fd = hdc_session_room_fd(pair.client);
        EXPECT_EQ(hdc_session_room_fd(pair.client), fd);
        EXPECT_NE(hdc_session_fd(pair.client), fd);
        EXPECT_TRUE(readable(fd));
        for (int round = 0; round < 3; round++) {
            EXPECT_TRUE(goes_quiet(fd, [&] {
                fill(pair.client, size);
                return -EAGAIN;
            }));
            drain(pair.server);
            EXPECT_TRUE(readable(fd, kPatience));
            EXPECT_EQ(send_pattern(pair.client, size, 0, 0), 0);
            EXPECT_TRUE(readable(fd));
        }
    }
    EXPECT_EQ(hdc_session_room_fd(nullptr), -EINVAL);
}

TEST_F(RoomDescriptor, IsArmedForASendThatFailedBeforeItWasMade)
{
    const Pair pair(kNarrow);
    fill(pair.client, kBlock);
    const int fd = hdc_session_room_fd(pair.client);
    drain(pair.server);
    EXPECT_TRUE(readable(fd, kPatience));
}

TEST_F(RoomDescriptor, WakesForALoanThatThePeerReleasesOrThisEndReturns)
{
    const AllLent pair;
    const int fd = hdc_session_room_fd(pair.client);
    EXPECT_TRUE(goes_quiet(fd, [&] { return pair.try_loan(); }));
    must(hdc_return_loan(pair.client, &pair.loans[1]));
    EXPECT_TRUE(readable(fd, kPatience));
    EXPECT_EQ(pair.try_loan(), 0);

    EXPECT_TRUE(goes_quiet(fd, [&] { return pair.try_loan(); }));
    drain(pair.server);
    EXPECT_TRUE(readable(fd, kPatience));
    EXPECT_EQ(pair.try_loan(), 0);
}

TEST_F(RoomDescriptor, WakesWhenTheSessionEnds)
{
    for (const auto trigger : EventLoop::kTriggers) {
        for (const int end : {-EPIPE, -ECONNRESET, -ESHUTDOWN}) {
            const Baton leave;
            Remote remote([&](hdc_session *) { leave.take(); }, kNarrow);
            const int fd = hdc_session_room_fd(remote.session);
            const EventLoop loop(fd, trigger);
            const auto send = [&] { return send_pattern(remote.session, kBlock, 0, 0); };
            EXPECT_TRUE(goes_quiet(fd, send));
            if (end == -EPIPE)
                leave.pass();
            else if (end == -ECONNRESET)
                remote.child.kill();
            else
                hdc_session_shutdown(remote.session);
            EXPECT_TRUE(loop.wakes());
            EXPECT_EQ(loop.retry(send), end);
            EXPECT_TRUE(readable(fd));
        }
    }
}

// Each round fills the session and empties it again.
void expect_room_in_every_round(const Pair &pair, const std::function<void()> &meanwhile = {})
{
    for (const auto trigger : EventLoop::kTriggers) {
        const EventLoop loop(hdc_session_room_fd(pair.client), trigger);
        const std::vector<std::byte> message(kBlock);
        for (int round = 0; round < kManyRounds; round++) {
            while (hdc_send(pair.client, message.data(), kBlock, 0) == 0) {
            }
            loop.wakes(0);
            ASSERT_EQ(drain(pair.server), 2U);
            if (meanwhile)
                meanwhile();
            ASSERT_TRUE(loop.wakes()) << "in round " << round;
        }
    }
}

TEST_F(RoomDescriptor, KeepsWakingThoughNobodyReceives)
{
    expect_room_in_every_round(Pair(kNarrow));
}

TEST_F(RoomDescriptor, WorksBesideAThreadThatReceives)
{
    for (const bool polling : {false, true}) {
        const Pair pair(kNarrow);
        std::atomic<int> received = 0;
        const Task receiving([&] {
            std::optional<EventLoop> loop;
            if (polling)
                loop.emplace(hdc_session_fd(pair.client), EventLoop::Trigger::edge);
            while ((loop ? loop->retry([&] { return try_receive(pair.client); })
                         : try_receive(pair.client, HDC_FOREVER)) >= 0)
                received++;
        });
        int sent = 0;
        expect_room_in_every_round(pair, [&] {
            must(send_pattern(pair.server, 8, sent++));
            if (sent % 16 == 0)
                EXPECT_TRUE(eventually([&] { return received == sent; }));
        });
        hdc_session_shutdown(pair.client);
    }
}

TEST_F(RoomDescriptor, LosesNoWakeUpFromAnotherProcess)
{
    const size_t count = scaled(3000);
    const std::vector<std::byte> message(kBlock);
    const auto size_of = [&](size_t number) { return number < count / 2 ? kBlock : 16 * kKiB; };
    for (const auto trigger : EventLoop::kTriggers) {
        Remote remote(
            [&](hdc_session *session) {
                RandomPauses pauses;
                for (size_t number = 0; number < count; number++) {
                    pauses.pause();
                    ASSERT_EQ(must(try_receive(session, kPatience)), size_of(number));
                }
            },
            kNarrow);
        const EventLoop loop(hdc_session_room_fd(remote.session), trigger);
        for (size_t number = 0; number < count; number++)
            ASSERT_EQ(loop.retry([&] {
                return hdc_send(remote.session, message.data(), size_of(number), 0);
            }),
                      0);
        remote.child.join();
    }
}

TEST_F(RoomDescriptor, IsRefusedInAForkedChild)
{
    const Pair pair;
    const int fd = hdc_session_room_fd(pair.client);
    Child([&] {
        EXPECT_EQ(hdc_session_room_fd(pair.client), -EBADF);
        EXPECT_EQ(hdc_session_room_fd(pair.server), -EBADF);
        hdc_session_close(pair.client);
    }).join();
    EXPECT_TRUE(readable(fd));
    EXPECT_TRUE(works(pair));
}

TEST_F(MailerDescriptor, IsReadableExceptWhileAnAllocWouldWait)
{
    const Office office;
    const OwnedMailer mailer = office.join();
    const int fd = hdc_mailer_fd(mailer);
    EXPECT_EQ(hdc_mailer_fd(mailer), fd);
    EXPECT_TRUE(readable(fd));
    fill(mailer);
    EXPECT_TRUE(goes_quiet(fd, [&] { return post(mailer, 0, 0); }));
    office.drain();
    EXPECT_TRUE(readable(fd, kPatience));
    EXPECT_EQ(post(mailer, 0, 0), 0);
    EXPECT_TRUE(readable(fd));
    EXPECT_EQ(hdc_mailer_fd(nullptr), -EINVAL);
}

TEST_F(MailerDescriptor, KeepsWakingRoundAfterRound)
{
    const Office office;
    const OwnedMailer mailer = office.join();
    const EventLoop loop(hdc_mailer_fd(mailer), EventLoop::Trigger::edge);
    for (int round = 0; round < kManyRounds; round++) {
        const size_t posted = fill(mailer);
        loop.wakes(0);
        for (size_t i = 0; i < posted; i++)
            must(office.take());
        ASSERT_TRUE(loop.wakes()) << "in round " << round;
    }
}

TEST_F(MailerDescriptor, WakesWhenEitherEndGoes)
{
    for (const int end : {-EPIPE, -ESHUTDOWN}) {
        Office office;
        const OwnedMailer mailer = office.join();
        const EventLoop loop(hdc_mailer_fd(mailer), EventLoop::Trigger::edge);
        fill(mailer);
        loop.wakes(0);
        if (end == -EPIPE)
            office.mailbox.reset();
        else
            hdc_mailer_shutdown(mailer);
        EXPECT_TRUE(loop.wakes());
        EXPECT_EQ(loop.retry([&] { return post(mailer, 0, 0); }), end);
    }
}

TEST_F(MailerDescriptor, LosesNoWakeUpFromAnotherProcess)
{
    const auto count = static_cast<uint32_t>(scaled(5000));
    for (const auto trigger : EventLoop::kTriggers) {
        const Office office;
        Child client([&] {
            const OwnedMailer mailer = connect_mailer(office.name);
            const EventLoop loop(hdc_mailer_fd(mailer), trigger);
            for (uint32_t number = 0; number < count; number++)
                ASSERT_EQ(loop.retry([&] { return post(mailer, number, 0); }), 0);
        });
        ASSERT_EQ(office.receive().kind, HDC_MAIL_JOINED);
        RandomPauses pauses;
        for (uint32_t number = 0; number < count; number++) {
            pauses.pause();
            ASSERT_EQ(office.take(), number);
        }
        client.join();
    }
}

TEST_F(MailerDescriptor, IsRefusedInAForkedChild)
{
    const Office office;
    const OwnedMailer mailer = office.join();
    Child([&] { EXPECT_EQ(hdc_mailer_fd(mailer), -EBADF); }).join();
    EXPECT_TRUE(readable(hdc_mailer_fd(mailer)));
}

} // namespace
} // namespace hdc::test
