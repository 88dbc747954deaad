// SPDX-License-Identifier: GPL-2.0 OR MIT
// Peers that die, stop or misbehave, and a process that forks, is signalled or runs short.
#include "jetty/fixture.hpp"
#include "session/countdown.hpp"

#include <csignal>
#include <fstream>
#include <optional>
#include <random>
#include <sys/resource.h>
#include <sys/time.h>

namespace hdc::test {
namespace {

using ServingFaults = Serving;

TEST_F(ServingFaults, AJettyGetsEveryCompletedMessageOfASenderKilledAtRandom)
{
    std::mt19937_64 random(seed());
    const auto size_of = [](uint64_t number) { return number % 16 ? number % 300 : 20'000; };
    for (size_t round = 0; round < scaled(40); round++) {
        Session session = spawn([&](Session &far) {
            Jetty jetty = must(Jetty::open(Session(far.release())));
            for (uint64_t i = 0;; i++) {
                const std::vector<std::byte> message = pattern(size_of(i), i);
                must(jetty.post_send(message, i));
                next(jetty);
            }
        });
        hdc_session *const handle = session.get();
        Jetty jetty = must(Jetty::open(std::move(session)));
        std::vector<std::byte> buffer(20'000);
        const uint64_t last_words = random() % 400;
        uint64_t received = 0;
        for (;; received++) {
            if (received == last_words)
                children_.back().kill();
            must(jetty.post_recv(buffer, received));
            const Completion done = next(jetty);
            if (done.status == -ECONNRESET)
                break;
            ASSERT_EQ(std::tuple(done.status, done.length), std::tuple(0, size_of(received)));
            ASSERT_TRUE(has_pattern(std::span(buffer).first(done.length), received));
        }
        hdc_session_stats stats;
        hdc_session_get_stats(handle, &stats);
        EXPECT_GE(received, stats.peer.send.messages);
    }
}

TEST_F(ServingFaults, AMailboxOutlivesManyClientsKilledAtRandom)
{
    std::mt19937_64 random(seed());
    Mailbox mailbox = must(Mailbox::open(name_, 200, 0));
    Mailer bystander = join(mailbox);
    const Resources before = Resources::count();
    for (size_t round = 0; round < scaled(60); round++) {
        Child victim([&] {
            Mailer mailer = must(Mailer::connect(name_, kLong));
            for (uint32_t i = 0;; i++) {
                Slot slot = must(mailer.alloc(kLong));
                fill_pattern(slot.bytes(), i);
                must(mailer.post(std::move(slot), 0, i));
            }
        });
        ASSERT_EQ(must(mailbox.recv(kLong)).kind(), HDC_MAIL_JOINED);
        const uint64_t last_words = random() % 2000 * (round % 4 != 0);
        for (uint32_t i = 0;; i++) {
            if (i == last_words)
                victim.kill();
            const Mail mail = must(mailbox.recv(kLong));
            ASSERT_EQ(mail.client(), 1U);
            if (mail.kind() == HDC_MAIL_DIED)
                break;
            ASSERT_TRUE(mail.aux() == i && has_pattern(mail.bytes(), i));
        }
        post(bystander, round);
        EXPECT_EQ(number_in(must(mailbox.recv(kLong))), round);
    }
    const Resources after = Resources::count();
    EXPECT_LE(after.descriptors, before.descriptors + 1) << "it may have taken a timer";
    EXPECT_EQ(after.shared_mappings, before.shared_mappings);
}

TEST_F(ServingFaults, SlotsPostedBehindUnpostedOnesOutliveTheirClient)
{
    // The gaps lie in the ring's first lap, across the end of a lap, and across padding there.
    const std::pair<size_t, uint64_t> runs[] = {{48, 0}, {48, 4090}, {2032, 250}, {1500, 330}};
    for (const auto &[size, earlier] : runs) {
        for (const uint64_t stride : {2, 9, HDC_MAILBOX_MAX_ALLOCS}) {
            Mailbox mailbox = must(Mailbox::open(name_, size, 1));
            const uint64_t total = earlier + HDC_MAILBOX_MAX_ALLOCS / stride;
            const Child victim([&] {
                Mailer mailer = must(Mailer::connect(name_, kLong));
                for (uint64_t i = 0; i < total; i++) {
                    for (uint64_t gap = 1; i >= earlier && gap < stride; gap++)
                        must(mailer.alloc(kLong)).release();
                    post(mailer, i);
                }
                raise(SIGKILL);
            });
            ASSERT_EQ(must(mailbox.recv(kLong)).kind(), HDC_MAIL_JOINED);
            for (uint64_t i = 0; i < total; i++)
                ASSERT_EQ(number_in(must(mailbox.recv(kLong))), i) << size << ", " << stride;
            EXPECT_EQ(must(mailbox.recv(kLong)).kind(), HDC_MAIL_DIED);
        }
    }
}

TEST_F(ServingFaults, AKilledServerIsReportedAndItsNameWorksAtOnceWithAnotherSize)
{
    for (const size_t size : {2000, 1000}) {
        Child server([&] {
            Mailbox mailbox = must(Mailbox::open(name_, size, 0));
            baton_.pass();
            must(mailbox.recv(kLong));
            pause();
        });
        baton_.take();
        Mailer mailer = must(Mailer::connect(name_, kLong));
        EXPECT_EQ(must(mailer.alloc()).bytes().size(), size);
        while (mailer.alloc(no_wait)) {
        }
        const Blocked waiting([&] { EXPECT_EQ(code(mailer.alloc(kLong)), ECONNRESET); });
        server.kill();
    }
}

TEST_F(ServingFaults, AStoppedClientThatHoldsASlotIsNotTakenForDead)
{
    Mailbox mailbox = must(Mailbox::open(name_, 8, 0));
    Mailer other = join(mailbox);
    Child stopped([&] {
        Mailer mailer = must(Mailer::connect(name_, kLong));
        Slot slot = must(mailer.alloc());
        baton_.pass();
        raise(SIGSTOP);
        must(mailer.post(std::move(slot), 9));
    });
    must(mailbox.recv(kLong));
    baton_.take();
    EXPECT_EQ(code(mailbox.recv(Timeout(50 * kMs))), ETIMEDOUT);
    post(other, 1);
    EXPECT_EQ(number_in(must(mailbox.recv(kLong))), 1U);
    EXPECT_TRUE(eventually([&] {
        kill(stopped.pid(), SIGCONT);
        const Result<Mail> mail = mailbox.recv(kBrief);
        return mail && mail->function() == 9;
    }));
    stopped.join();
}

TEST_F(ServingFaults, AForkedChildGetsErrorsAndHarmsNothing)
{
    CompletionQueue queue = must(CompletionQueue::open());
    Pair queued = pair();
    Pair other = pair();
    must(queue.add(queued.near, 1));
    Jetty jetty = must(Jetty::open(std::move(other.near)));
    Mailbox mailbox = must(Mailbox::open(name_, 8, 0));
    Mailer mailer = join(mailbox);
    const auto work = [&] {
        for (int i = 0; i < 1500; i++) {
            post(mailer, 1);
            must(mailbox.recv(kLong));
            must(jetty.post_send({}, 1));
            next(jetty);
        }
    };
    work();
    post(mailer, 2);
    post(mailer, 3);
    const hdc_mail mail = must(mailbox.recv(kLong)).release();
    const hdc_slot slot = must(mailer.alloc()).release();

    Child([&] {
        for (const int outcome :
             {poll_code(queue), -queue.fd(), code(queue.remove(queued.near)),
              code(queue.add(queued.far, 2)), code(Jetty::open(std::move(queued.far))),
              code(jetty.post_send({}, 1)), code(jetty.post_recv({}, 1)), poll_code(jetty),
              code(mailbox.recv()), -hdc_mailbox_free(mailbox.get(), &mail), code(mailbox.pin(0)),
              code(mailer.alloc()), -hdc_mailer_post(mailer.get(), &slot, 0, 0)})
            EXPECT_EQ(outcome, EBADF);
        queue.shutdown();
        jetty.shutdown();
        mailbox.shutdown();
        mailer.shutdown();
        hdc_session_close(queued.near.release());
        hdc_cq_close(queue.release());
        hdc_jetty_close(jetty.release());
        hdc_mailbox_close(mailbox.release());
        hdc_mailer_close(mailer.release());

        Jetty own = must(Jetty::open(pair().near));
        EXPECT_EQ(poll_code(own, kLong), EPIPE);
    }).join();

    EXPECT_EQ(hdc_mailbox_free(mailbox.get(), &mail), 0);
    EXPECT_EQ(hdc_mailer_cancel(mailer.get(), &slot), 0);
    work();
    must(queued.far.send({}));
    EXPECT_EQ(next(queue).events, HDC_CQ_DATA);
}

// Runs `attempt`, which returns 0 or a negative errno, with ever more descriptors and then ever
// more allocations to spare, until it succeeds. Says how often it failed.
int run_short(const std::function<int()> &attempt)
{
    const Resources before = Resources::count();
    rlimit usual{};
    getrlimit(RLIMIT_NOFILE, &usual);
    int failures = 0;
    for (const int shortage : {EMFILE, ENOMEM}) {
        for (size_t allowed = 1;; allowed++, failures++) {
            const rlimit low{shortage == EMFILE ? allowed : usual.rlim_cur, usual.rlim_max};
            setrlimit(RLIMIT_NOFILE, &low);
            if (shortage == ENOMEM)
                heap.start(allowed - 1);
            const int outcome = attempt();
            heap.stop();
            setrlimit(RLIMIT_NOFILE, &usual);
            EXPECT_EQ(Resources::count(), before);
            if (outcome != -shortage) {
                EXPECT_EQ(outcome, 0) << hdc_last_error();
                break;
            }
        }
    }
    return failures;
}

TEST_F(ServingFaults, EachShortageWhileOpeningIsAnErrorThatLeavesNothingBehind)
{
    Pair ends = pair();
    const auto watch_session = [&] {
        hdc_cq *cq = nullptr;
        const int outcome = hdc_cq_open(nullptr, &cq) ?: hdc_cq_add_session(cq, ends.near.get(), 1);
        hdc_cq_close(cq);
        return outcome;
    };
    const auto open_mailbox = [&] {
        hdc_mailbox *mailbox = nullptr;
        const int outcome = hdc_mailbox_open(name_.c_str(), 8, 0, nullptr, &mailbox);
        hdc_mailbox_close(mailbox);
        return outcome;
    };
    EXPECT_GT(run_short(watch_session), 2);
    EXPECT_GT(run_short(open_mailbox), 4);

    hdc_jetty *jetty = nullptr;
    const Resources before = Resources::count();
    for (size_t allowed = 1; !jetty; allowed++) {
        EXPECT_EQ(Resources::count(), before);
        heap.start(allowed - 1);
        const int outcome = hdc_jetty_open(ends.near.get(), nullptr, &jetty);
        heap.stop();
        ASSERT_EQ(outcome, allowed > 1 && jetty ? 0 : -ENOMEM);
    }
    ends.near.release();
    Jetty opened(jetty);
    const std::vector<std::byte> large(100'000);
    heap.start(0);
    const SendRequest sends[] = {{large.data(), large.size(), 1}, {large.data(), large.size(), 2}};
    EXPECT_EQ(hdc_jetty_post_send(jetty, sends, 2), 2);
    heap.stop();
    EXPECT_EQ(next(opened).status, -ENOMEM);
    EXPECT_EQ(next(opened).status, 0);
}

TEST_F(ServingFaults, AMailboxThatCannotLetAClientInSaysSoAndGoesOn)
{
    Mailbox mailbox = must(Mailbox::open(name_, 8, 0));
    Child client([&] {
        Result<Mailer> mailer = Mailer::connect(name_, kLong);
        while (!mailer)
            mailer = Mailer::connect(name_, kLong);
        post(*mailer, 4);
    });
    hdc_mail mail;
    size_t allowed = 1;
    for (int outcome = -ENOMEM; outcome != 0; allowed++) {
        ASSERT_EQ(outcome, -ENOMEM);
        heap.start(allowed - 1);
        outcome = hdc_mailbox_recv(mailbox.get(), kPatience, &mail);
        heap.stop();
    }
    EXPECT_GT(allowed, 2U);
    EXPECT_EQ(mail.kind, HDC_MAIL_JOINED);
    EXPECT_EQ(number_in(must(mailbox.recv(kLong))), 4U);
    client.join();
}

TEST_F(ServingFaults, SignalsEndWaitsAndLoseNothing)
{
    Child([&] {
        CompletionQueue queue = must(CompletionQueue::open());
        Pair ends = pair();
        Jetty jetty = must(Jetty::open(std::move(ends.near)));
        Mailbox mailbox = must(Mailbox::open(name_, 2000, 0));
        Mailer mailer = join(mailbox);
        uint64_t number = 0;
        must(jetty.post_recv(room_in(number), 1));

        signal(SIGALRM, [](int) {});
        const itimerval often{{0, 5000}, {0, 5000}};
        setitimer(ITIMER_REAL, &often, nullptr);
        EXPECT_EQ(poll_code(queue, kLong), EINTR);
        EXPECT_EQ(poll_code(jetty, kLong), EINTR);
        EXPECT_EQ(code(mailbox.recv(kLong)), EINTR);
        while (mailer.alloc(no_wait)) {
        }
        EXPECT_EQ(code(mailer.alloc(kLong)), EINTR);
        const itimerval never{};
        setitimer(ITIMER_REAL, &never, nullptr);

        must(ends.far.send(bytes_of(8)));
        EXPECT_EQ(next(jetty).status, 0);
        EXPECT_EQ(number, 8U);
        EXPECT_EQ(code(mailbox.recv(kBrief)), ETIMEDOUT);
        post(mailer, 9);
        EXPECT_EQ(number_in(must(mailbox.recv(kLong))), 9U);
    }).join();
}

// Overwrites the first page of each shared mapping that this process may write.
void scribble(uint64_t key)
{
    std::ifstream maps("/proc/self/maps");
    for (std::string line; std::getline(maps, line);)
        if (line.find(" rw-s ") != std::string::npos)
            fill_pattern({reinterpret_cast<std::byte *>(std::stoull(line, nullptr, 16)), 4096},
                         key);
}

TEST_F(ServingFaults, APeerThatWritesGarbageEndsOnlyItsOwnSession)
{
    CompletionQueue queue = must(CompletionQueue::open());
    Mailbox mailbox = must(Mailbox::open(name_, 8, 0));
    Mailer honest = join(mailbox);
    for (uint64_t key = seed(); key < seed() + scaled(40); key++) {
        Session session = spawn([&](Session &) {
            const Mailer mailer = must(Mailer::connect(name_, kLong));
            scribble(key);
            _exit(0);
        });
        JettyOptions options{};
        options.cq = queue.get();
        Jetty jetty = must(Jetty::open(std::move(session), options));
        ASSERT_EQ(must(mailbox.recv(kLong)).kind(), HDC_MAIL_JOINED);
        children_.back().join();
        EXPECT_EQ(must(mailbox.recv(kLong)).kind(), HDC_MAIL_FAULTY);
        post(honest, key);
        EXPECT_EQ(number_in(must(mailbox.recv(kLong))), key);

        must(jetty.post_recv({}, 1));
        EXPECT_EQ(next(queue).status, -EPROTO);
        const Completion end = next(queue);
        EXPECT_EQ(std::tuple(end.events, end.status), std::tuple(HDC_CQ_ENDED, -EPROTO));
    }
}

TEST_F(ServingFaults, PlainSessionsAndMailboxesDoNotMistakeEachOther)
{
    Mailbox mailbox = must(Mailbox::open(name_, 8, 0));
    Connector connector = must(Connector::open(name_));
    EXPECT_EQ(code(mailbox.recv(std::chrono::seconds(0))), EAGAIN);
    EXPECT_EQ(code(connector.finish(kLong)), EPROTO);
    EXPECT_STREQ(hdc_last_error(), "the name is that of a mailbox, not of a listener for sessions");

    const std::string name = unique_name();
    Listener listener = must(Listener::listen(name));
    Child client([&] {
        EXPECT_EQ(code(Mailer::connect(name, kLong)), EPROTO);
        EXPECT_STREQ(hdc_last_error(),
                     "the name is that of a listener for sessions, not of a mailbox");
    });
    EXPECT_TRUE(eventually([&] {
        EXPECT_EQ(code(listener.accept(std::chrono::seconds(0))), EAGAIN);
        return has_changed(client, WEXITED | WNOHANG);
    }));
    client.join();
}

} // namespace
} // namespace hdc::test
