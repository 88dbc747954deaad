// SPDX-License-Identifier: GPL-2.0 OR MIT
// Names, users, namespaces and address space, as jetties and mailboxes meet them.
#include "jetty/fixture.hpp"
#include "support/processes.hpp"

#include <csignal>
#include <fstream>
#include <sched.h>
#include <sys/mount.h>
#include <sys/resource.h>
#include <sys/stat.h>

namespace hdc::test {
namespace {

class Surroundings : public Serving {
protected:
    ~Surroundings() override { unlink(path_.c_str()); }

    // The client's whole life: it joins, posts `number` and departs.
    static void expect_visit(Mailbox &mailbox, uint64_t number, hdc_mail_kind departure)
    {
        ASSERT_EQ(must(mailbox.recv(kLong)).kind(), HDC_MAIL_JOINED);
        EXPECT_EQ(number_in(must(mailbox.recv(kLong))), number);
        EXPECT_EQ(must(mailbox.recv(kLong)).kind(), departure);
    }

    static void visit(const std::string &name, uint64_t number)
    {
        Mailer mailer = must(Mailer::connect(name, kLong));
        post(mailer, number);
    }

    const std::string path_ = "/tmp/hdc-" + name_;
};

TEST_F(Surroundings, AMailboxKeepsItsLiveNameAndTakesOverAStaleFile)
{
    for (const std::string &name : {name_, path_}) {
        Child first([&] {
            Mailbox mailbox = must(Mailbox::open(name, 8, 0));
            baton_.pass();
            expect_visit(mailbox, 1, HDC_MAIL_QUIT);
            baton_.pass(HasFailure());
            pause();
        });
        baton_.take();
        EXPECT_EQ(code(Mailbox::open(name, 8, 0)), EADDRINUSE);
        visit(name, 1);
        EXPECT_EQ(baton_.take(), 0U);
        first.kill();
        EXPECT_EQ(access(path_.c_str(), F_OK) == 0, name == path_);
        EXPECT_EQ(code(Mailer::connect(name, kLong)), ECONNREFUSED);

        Mailbox second = must(Mailbox::open(name, 16, 0));
        Child client([&] { visit(name, 2); });
        expect_visit(second, 2, HDC_MAIL_QUIT);
        client.join();
    }
}

TEST_F(Surroundings, AMailboxAdmitsOtherUsersAndContainersByPathButNotByName)
{
    constexpr int kKinds = CLONE_NEWPID | CLONE_NEWNS | CLONE_NEWNET | CLONE_NEWIPC;
    if (geteuid() != 0 || !in_namespaces(kKinds, [] {}))
        GTEST_SKIP() << "needs root and namespaces";
    Mailbox shared = must(Mailbox::open(path_, 8, 0));
    const Mailbox own = must(Mailbox::open(name_, 8, 0));
    const auto as_stranger = [&](const std::function<void()> &body) {
        return Child([&] {
            ASSERT_EQ(setuid(12345), 0);
            EXPECT_EQ(code(Mailer::connect(name_, kLong)), ECONNREFUSED);
            body();
        });
    };
    chmod(path_.c_str(), 0600);
    as_stranger([&] { EXPECT_EQ(code(Mailer::connect(path_, kLong)), EACCES); }).join();
    chmod(path_.c_str(), 0666);
    Child guest = as_stranger([&] { visit(path_, 1); });
    expect_visit(shared, 1, HDC_MAIL_QUIT);
    guest.join();

    Child container([&] {
        in_namespaces(kKinds, [&] {
            ASSERT_EQ(mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr), 0);
            ASSERT_EQ(mount("tiny", "/dev/shm", "tmpfs", 0, "size=1m"), 0);
            Mailer mailer = must(Mailer::connect(path_, kLong));
            // Nothing of the mailbox is there, or it would be busy.
            EXPECT_EQ(umount("/dev/shm"), 0);
            post(mailer, 2);
            _exit(HasFailure());
        });
    });
    expect_visit(shared, 2, HDC_MAIL_DIED);
    container.join();
}

TEST_F(Surroundings, AReusedPidNeitherHidesADeathNorReachesTheOldEnds)
{
    const auto body = [&] {
        Mailbox mailbox = must(Mailbox::open(name_, 8, 0));
        const auto start_as_100 = [&](uint64_t number) {
            choose_next_pid(100);
            Session session = spawn([&](Session &far) {
                const Mailer mailer = must(Mailer::connect(name_, kLong));
                must(far.send(bytes_of(number)));
                must(far.send(bytes_of(recv_number(far))));
                pause();
            });
            EXPECT_EQ(session.info().peer.pid, 100);
            return session;
        };
        Session old = start_as_100(1);
        EXPECT_EQ(must(mailbox.recv(kLong)).kind(), HDC_MAIL_JOINED);
        EXPECT_EQ(recv_number(old), 1U);
        children_.back().kill();

        // Nothing has looked for the death before the pid is alive again.
        Session fresh = start_as_100(2);
        const hdc_mail_kind one = must(mailbox.recv(kLong)).kind();
        const hdc_mail_kind other = must(mailbox.recv(kLong)).kind();
        EXPECT_EQ(std::min(one, other), HDC_MAIL_JOINED);
        EXPECT_EQ(std::max(one, other), HDC_MAIL_DIED);
        EXPECT_EQ(code(old.recv({}, kLong)), ECONNRESET);
        EXPECT_EQ(code(old.send(bytes_of(3))), ECONNRESET);
        Jetty jetty = must(Jetty::open(std::move(old)));
        must(jetty.post_send({}, 1));
        EXPECT_EQ(next(jetty).status, -ECONNRESET);

        EXPECT_EQ(recv_number(fresh), 2U);
        must(fresh.send(bytes_of(4)));
        EXPECT_EQ(recv_number(fresh), 4U);
    };
    if (!may_choose_pids() || !in_namespaces(CLONE_NEWPID, body))
        GTEST_SKIP() << "cannot choose pids";
}

TEST_F(Surroundings, ACrowdOfClientsKilledAtOnceIsEachSeenOffAfterItsSlot)
{
    const uint32_t crowd = in_vm() ? 16 : 64;
    Mailbox mailbox = must(Mailbox::open(name_, 8, crowd));
    for (uint64_t client = 0; client < crowd; client++) {
        children_.emplace_back([&] {
            Mailer mailer = must(Mailer::connect(name_, kLong));
            const Slot unposted = must(mailer.alloc(kLong));
            post(mailer, client);
            baton_.pass();
            pause();
        });
        ASSERT_EQ(must(mailbox.recv(kLong)).client(), client);
        baton_.take();
    }
    for (const Child &child : children_)
        kill(child.pid(), SIGKILL);
    std::vector<int> slots(crowd);
    for (uint32_t departed = 0; departed < crowd;) {
        const Mail mail = must(mailbox.recv(kLong));
        if (mail.kind() == HDC_MAIL_DIED) {
            EXPECT_EQ(slots.at(mail.client()), 1);
            departed++;
        } else {
            EXPECT_EQ(number_in(mail), mail.client());
            slots.at(mail.client())++;
        }
    }
    EXPECT_EQ(code(mailbox.recv(kLong)), EPIPE);
}

// A sanitizer cannot bear a limit on address space.
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)

// Runs `call` with room for only `spare` more bytes of mappings.
template <class Call>
auto cramped(size_t spare, Call call)
{
    size_t pages = 0;
    std::ifstream("/proc/self/statm") >> pages;
    rlimit usual{};
    getrlimit(RLIMIT_AS, &usual);
    const rlimit tight{pages * getpagesize() + spare, usual.rlim_max};
    setrlimit(RLIMIT_AS, &tight);
    auto result = call();
    setrlimit(RLIMIT_AS, &usual);
    return result;
}

constexpr size_t kLessThanARing = 128 << 10;

// Gives `call` ever more room until it succeeds.
template <class Call>
auto in_the_least_room(Call call)
{
    const Resources before = Resources::count();
    for (size_t spare = kLessThanARing;; spare += kLessThanARing) {
        auto result = cramped(spare, call);
        if (code(result) != ENOMEM) {
            EXPECT_GT(spare, kLessThanARing) << "nothing failed";
            return must(std::move(result));
        }
        EXPECT_EQ(Resources::count(), before);
    }
}

TEST_F(Surroundings, AFailedMappingFailsOneJoinAtEitherEndAndIsUndone)
{
    Mailbox mailbox = must(Mailbox::open(name_, 8, 0));
    Child patient([&] {
        Result<Mailer> mailer = Mailer::connect(name_, kLong);
        for (; !mailer; mailer = Mailer::connect(name_, kLong))
            baton_.take();
        post(*mailer, 1);
    });
    bool first = true;
    const Mail joined = in_the_least_room([&] {
        if (!std::exchange(first, false))
            baton_.pass();
        return mailbox.recv(kLong);
    });
    EXPECT_EQ(joined.kind(), HDC_MAIL_JOINED);
    EXPECT_EQ(number_in(must(mailbox.recv(kLong))), 1U);
    patient.join();

    Child needy([&] {
        Mailer mailer = in_the_least_room([&] { return Mailer::connect(name_, kLong); });
        post(mailer, 2);
    });
    Mail mail = must(mailbox.recv(kLong));
    while (mail.kind() != HDC_MAIL_SLOT)
        mail = must(mailbox.recv(kLong));
    EXPECT_EQ(number_in(mail), 2U);
    needy.join();
}

TEST_F(Surroundings, AFailedMappingFailsOneRequestOfAJettyAndLosesNothing)
{
    Pair ends = pair();
    Jetty sender = must(Jetty::open(std::move(ends.near)));
    Jetty receiver = must(Jetty::open(std::move(ends.far)));
    const std::vector<std::byte> message = pattern(100'000, 1);
    std::vector<std::byte> buffer(message.size());
    const auto send = [&] { return must(sender.post_send(message, 1)), next(sender).status; };
    const auto receive = [&] { return must(receiver.post_recv(buffer, 1)), next(receiver).status; };
    EXPECT_EQ(cramped(message.size() / 2, send), -ENOMEM);
    EXPECT_EQ(send(), 0);
    EXPECT_EQ(cramped(message.size() / 2, receive), -ENOMEM);
    EXPECT_EQ(receive(), 0);
    EXPECT_EQ(buffer, message);
    must(receiver.post_recv(buffer, 2));
    EXPECT_EQ(poll_code(receiver), ETIMEDOUT);
}

#endif

} // namespace
} // namespace hdc::test
