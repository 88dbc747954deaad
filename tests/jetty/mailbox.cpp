// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "jetty/fixture.hpp"

#include <algorithm>
#include <deque>
#include <optional>
#include <random>

namespace hdc::test {
namespace {

class Mailboxes : public Serving {
protected:
    void open(uint32_t clients = 0, size_t slot_size = 48, const Options &options = {})
    {
        mailbox_ = Mailbox(nullptr);
        mailbox_ = must(Mailbox::open(name_, slot_size, clients, options));
    }

    Mail take() { return must(mailbox_.recv(kLong)); }

    void expect_news(hdc_mail_kind kind, uint32_t client)
    {
        const Mail mail = take();
        EXPECT_EQ(std::tuple(mail.kind(), mail.client()), std::tuple(kind, client));
    }

    void expect_numbers(std::initializer_list<uint64_t> numbers)
    {
        for (const uint64_t number : numbers)
            EXPECT_EQ(number_in(take()), number);
    }

    // Client c posts 10c, 10c + 1 and so on. The server has just received 0 and put it back.
    std::vector<Mailer> crowd(uint64_t clients, uint64_t each)
    {
        open();
        std::vector<Mailer> mailers;
        while (mailers.size() < clients)
            mailers.push_back(join(mailbox_));
        for (uint32_t client = 0; client < clients; client++) {
            for (uint64_t i = 0; i < each; i++)
                post(mailers[client], 10 * client + i);
        }
        for (uint32_t client = clients; client-- > 0;) {
            must(mailbox_.pin(client));
            Mail first = take();
            mailbox_.unpin();
            must(mailbox_.rollback(std::move(first)));
        }
        return mailers;
    }

    Mailbox mailbox_{nullptr};
};

TEST_F(Mailboxes, CarrySlotsOfEverySizeWithFunctionAndAuxiliaryWord)
{
    for (const size_t size : {0, 1, 48, 49, 120, 512, HDC_MAILBOX_MAX_SLOT_SIZE}) {
        const auto count = static_cast<uint32_t>(size > 200 ? 300 : scaled(10'000));
        open(1, size);
        Child client([&] {
            Mailer mailer = must(Mailer::connect(name_, kLong));
            for (uint32_t i = 0; i < count; i++) {
                Slot slot = must(mailer.alloc(kLong));
                ASSERT_EQ(slot.bytes().size(), size);
                fill_pattern(slot.bytes(), i);
                must(mailer.post(std::move(slot), static_cast<uint16_t>(~i), ~i));
            }
        });
        expect_news(HDC_MAIL_JOINED, 0);
        for (uint32_t i = 0; i < count; i++) {
            const Mail mail = take();
            ASSERT_EQ(std::tuple(mail.bytes().size(), mail.function(), mail.aux()),
                      std::tuple(size, static_cast<uint16_t>(~i), ~i));
            ASSERT_TRUE(has_pattern(mail.bytes(), i));
            ASSERT_EQ(reinterpret_cast<uintptr_t>(mail.bytes().data()) % (size < 512 ? 16 : 64),
                      0U);
        }
        const Mailbox::Client facts = must(mailbox_.client(0));
        EXPECT_EQ(facts.info.peer.pid, client.pid());
        EXPECT_EQ(facts.stats.own.recv.messages, count);
        client.join();
        EXPECT_EQ(must(mailbox_.client(0)).stats.peer.send.bytes, count * size);
        expect_news(HDC_MAIL_QUIT, 0);
        EXPECT_EQ(code(mailbox_.recv(kLong)), EPIPE);
    }
    EXPECT_EQ(code(Mailbox::open(unique_name(), HDC_MAILBOX_MAX_SLOT_SIZE + 1, 0)), EINVAL);
}

TEST_F(Mailboxes, DeliverInAllocationOrderAndSkipWhatWasNeverPosted)
{
    open();
    std::optional<Mailer> mailer = join(mailbox_);
    Slot first = must(mailer->alloc());
    post(*mailer, 2);
    EXPECT_EQ(code(mailbox_.recv(kBrief)), ETIMEDOUT);
    std::ranges::copy(bytes_of(1), first.bytes().begin());
    must(mailer->post(std::move(first), 0));
    must(mailer->alloc());
    post(*mailer, 3);
    must(mailer->alloc()).release();
    post(*mailer, 4);
    mailer.reset();
    expect_numbers({1, 2, 3, 4});
    expect_news(HDC_MAIL_QUIT, 0);
}

TEST_F(Mailboxes, AHeldSlotStaysIntactAndHoldsItsClientBack)
{
    open();
    Mailer mailer = join(mailbox_);
    post(mailer, 77);
    std::optional<Mail> held = take();
    while (Result<Slot> slot = mailer.alloc(no_wait)) {
        std::ranges::fill(slot->bytes(), std::byte{0});
        must(mailer.post(*std::move(slot), 0));
        ASSERT_EQ(number_in(take()), 0U);
    }
    EXPECT_EQ(code(mailer.alloc(kBrief)), ETIMEDOUT);
    EXPECT_EQ(number_in(*held), 77U);
    const Blocked waiting([&] { post(mailer, 78); });
    held.reset();
    expect_numbers({78});
}

TEST_F(Mailboxes, GoRoundTheirClientsAndRollBackPinAndDefer)
{
    const std::vector<Mailer> mailers = crowd(3, 6);
    expect_numbers({0, 10, 20});
    must(mailbox_.rollback(take()));
    expect_numbers({1, 11, 21});
    must(mailbox_.defer(take()));
    expect_numbers({12, 22, 2});

    must(mailbox_.pin(1));
    expect_numbers({13, 14, 15});
    EXPECT_EQ(code(mailbox_.recv(kBrief)), ETIMEDOUT);
    mailbox_.unpin();
    expect_numbers({23, 3, 24, 4});

    must(mailbox_.pin(0));
    must(mailbox_.defer(take()));
    expect_numbers({25, 5});
}

TEST_F(Mailboxes, APinEndsWhenItsClientDeparts)
{
    std::vector<Mailer> mailers = crowd(2, 1);
    must(mailbox_.pin(1));
    mailers.pop_back();
    expect_numbers({10});
    expect_news(HDC_MAIL_QUIT, 1);
    expect_numbers({0});
    EXPECT_EQ(code(mailbox_.pin(1)), ENOENT);
}

TEST_F(Mailboxes, AClientThatAlwaysHasSlotsKeepsNobodyOut)
{
    std::vector<Mailer> mailers = crowd(1, 1);
    Child late([&] {
        Mailer mailer = must(Mailer::connect(name_, kLong));
        post(mailer, 5);
    });
    for (Mail mail = take(); mail.client() == 0 || mail.kind() == HDC_MAIL_JOINED; mail = take())
        if (mail.client() == 0)
            post(mailers[0], 0);
    late.join();
}

TEST_F(Mailboxes, EndOnlyWhenTheExpectedClientsHaveComeAndGone)
{
    open(2);
    join(mailbox_);
    expect_news(HDC_MAIL_QUIT, 0);
    EXPECT_EQ(code(mailbox_.recv(kBrief)), ETIMEDOUT);

    Child victim([&] {
        Mailer mailer = must(Mailer::connect(name_, kLong));
        post(mailer, 6);
        baton_.pass();
        pause();
    });
    expect_news(HDC_MAIL_JOINED, 0);
    baton_.take();
    victim.kill();
    const Mail held = take();
    expect_news(HDC_MAIL_DIED, 0);
    EXPECT_EQ(code(mailbox_.recv(kLong)), EPIPE);
    EXPECT_EQ(number_in(held), 6U);
    EXPECT_EQ(code(Mailer::connect(name_, kLong)), ECONNREFUSED);
}

TEST_F(Mailboxes, RefuseStaleAndForeignSlots)
{
    std::vector<Mailer> mailers = crowd(2, 2);
    hdc_mailbox *const server = mailbox_.get();
    const hdc_mail older = take().release();
    expect_numbers({10});
    const hdc_mail latest = take().release();
    EXPECT_EQ(hdc_mailbox_rollback(server, &older), -EINVAL);
    hdc_mail forged = older;
    forged.client = 1;
    EXPECT_EQ(hdc_mailbox_free(server, &forged), -ESTALE);
    forged.client = 2;
    EXPECT_EQ(hdc_mailbox_free(server, &forged), -ESTALE);
    EXPECT_EQ(hdc_mailbox_free(server, &latest), 0);
    EXPECT_EQ(hdc_mailbox_free(server, &latest), -ESTALE);
    EXPECT_EQ(hdc_mailbox_defer(server, &latest), -ESTALE);
    EXPECT_EQ(hdc_mailbox_free(server, &older), 0);
    expect_numbers({11});

    hdc_mailer *const client = mailers[0].get();
    hdc_slot slots[HDC_MAILBOX_MAX_ALLOCS];
    for (hdc_slot &slot : slots)
        ASSERT_EQ(hdc_mailer_alloc(client, 0, &slot), 0);
    EXPECT_EQ(code(mailers[0].alloc()), ENOBUFS);
    EXPECT_EQ(hdc_mailer_post(mailers[1].get(), &slots[0], 1, 0), -ESTALE);
    EXPECT_EQ(hdc_mailer_post(client, &slots[0], 2, 0), 0);
    EXPECT_EQ(hdc_mailer_post(client, &slots[0], 3, 0), -ESTALE);
    const Slot in_its_place = must(mailers[0].alloc());
    EXPECT_EQ(hdc_mailer_cancel(client, &slots[0]), -ESTALE);
    EXPECT_EQ(take().function(), 2);
    EXPECT_EQ(code(mailbox_.recv(no_wait)), EAGAIN);
}

TEST_F(Mailboxes, ANumberIsReusedOnlyWhenNoSlotOfItsClientIsHeld)
{
    std::vector<Mailer> mailers = crowd(1, 1);
    const hdc_mail old = take().release();
    mailers.clear();
    expect_news(HDC_MAIL_QUIT, 0);
    mailers.push_back(join(mailbox_));
    EXPECT_EQ(code(mailbox_.client(0)), ENOENT);
    EXPECT_EQ(hdc_mailbox_free(mailbox_.get(), &old), 0);

    mailers.push_back(join(mailbox_));
    post(mailers[1], 3);
    const Mail fresh = take();
    EXPECT_EQ(fresh.client(), 0U);
    EXPECT_EQ(hdc_mailbox_free(mailbox_.get(), &old), -ESTALE);
}

TEST_F(Mailboxes, ServeManyProcessesByHardPollingOrByDoorbell)
{
    constexpr uint32_t kClients = 4;
    const uint64_t count = scaled(30'000);
    for (const hdc_wait_policy policy : {HDC_WAIT_SPIN, HDC_WAIT_SLEEP, HDC_WAIT_ADAPTIVE}) {
        Options options{};
        options.wait_policy = policy;
        open(kClients, 48, options);
        children_.clear();
        while (children_.size() < kClients)
            children_.emplace_back([&] {
                Mailer mailer = must(Mailer::connect(name_, kLong));
                for (uint64_t i = 0; i < count; i++)
                    post(mailer, i);
            });
        uint64_t due[kClients] = {};
        uint32_t complete = 0;
        while (const Result<Mail> mail = mailbox_.recv(kLong)) {
            if (mail->kind() == HDC_MAIL_SLOT)
                ASSERT_EQ(number_in(*mail), due[mail->client()]++);
            else
                complete += std::exchange(due[mail->client()], 0) == count;
        }
        EXPECT_EQ(complete, kClients);
        std::ranges::for_each(children_, &Child::join);
    }
}

TEST_F(Mailboxes, NeverSleepThroughASlot)
{
    const uint64_t count = scaled(2000);
    for (const hdc_wait_policy policy : {HDC_WAIT_SLEEP, HDC_WAIT_ADAPTIVE}) {
        Options options{};
        options.wait_policy = policy;
        open(1, 48, options);
        Session answers = spawn([&](Session &far) {
            Mailer mailer = must(Mailer::connect(name_, kLong));
            ask_at_random_moments(far, count, [&](uint64_t i) { post(mailer, i); });
        });
        expect_news(HDC_MAIL_JOINED, 0);
        for (uint64_t i = 0; i < count; i++)
            must(answers.send(bytes_of(number_in(take()))));
        children_.back().join();
    }
}

TEST_F(Mailboxes, ThreadsShareBothEndsAndAShutdownWakesThem)
{
    const uint64_t count = scaled(20'000);
    open();
    Mailer mailer = join(mailbox_);
    std::atomic<uint64_t> sum = 0;
    const auto serve = [&] {
        while (const Result<Mail> mail = mailbox_.recv(kLong))
            sum += number_in(*mail);
        EXPECT_EQ(code(mailbox_.recv(kLong)), ESHUTDOWN);
    };
    const auto produce = [&] {
        for (uint64_t posted = 0; posted < count;) {
            // The other thread may have been preempted with a slot in its hands.
            if (Result<Slot> slot = mailer.alloc(kLong)) {
                std::ranges::copy(bytes_of(3), slot->bytes().begin());
                posted += mailer.post(*std::move(slot), 0).has_value();
            } else {
                ASSERT_EQ(code(slot), ENOBUFS);
            }
        }
    };
    const Blocked first(serve);
    const Blocked second(serve);
    const std::jthread producers[] = {std::jthread(produce), std::jthread(produce)};
    EXPECT_TRUE(eventually([&] { return sum == 2 * 3 * count; }));
    mailbox_.shutdown();
    Result<Slot> slot = mailer.alloc(kLong);
    EXPECT_EQ(slot ? code(mailer.post(*std::move(slot), 0)) : code(slot), EPIPE);
}

TEST_F(Mailboxes, AShutdownWakesAClientThreadThatWaitsForASlot)
{
    open(0, HDC_MAILBOX_MAX_SLOT_SIZE);
    Mailer mailer = join(mailbox_);
    while (mailer.alloc(no_wait)) {
    }
    const Blocked waiting([&] { EXPECT_EQ(code(mailer.alloc(kLong)), ESHUTDOWN); });
    mailer.shutdown();
}

TEST_F(Mailboxes, TimeTheirSlotsWhenAskedTo)
{
    open();
    Mailer mailer = join(mailbox_);
    for (int i = 0; i < 2000; i++) {
        post(mailer, 0);
        take();
    }
    hdc_set_timing(1);
    post(mailer, 1);
    expect_numbers({1});
    hdc_set_timing(0);
    const hdc_session_stats stats = must(mailbox_.client(0)).stats;
    EXPECT_GT(stats.peer.send.slowest.total_ns, 0U);
    EXPECT_GT(stats.own.recv.slowest.total_ns, 0U);
}

// One client as both ends must see it.
struct ClientModel {
    enum class State { allocated, posted, cancelled };

    struct Entry {
        State state;
        uint32_t number;
        hdc_slot slot;
    };

    bool deliverable()
    {
        while (!ring.empty() && ring.front().state == State::cancelled)
            ring.pop_front();
        return !ring.empty() && ring.front().state == State::posted;
    }

    void allocate()
    {
        hdc_slot slot;
        const int outcome = hdc_mailer_alloc(mailer.get(), 0, &slot);
        const bool window_full = ring.size() >= HDC_MAILBOX_MAX_ALLOCS &&
                                 ring.end()[-HDC_MAILBOX_MAX_ALLOCS].state == State::allocated;
        ASSERT_TRUE(window_full ? outcome == -ENOBUFS : outcome == 0 || outcome == -EAGAIN);
        if (outcome == 0)
            ring.push_back({State::allocated, allocations++, slot});
    }

    void finish(uint64_t choice)
    {
        for (Entry &entry : ring) {
            if (entry.state != State::allocated || (choice /= 3) % 3 == 1)
                continue;
            fill_pattern({static_cast<std::byte *>(entry.slot.data), entry.slot.size},
                         entry.number);
            entry.state = choice % 7 == 3 ? State::cancelled : State::posted;
            ASSERT_EQ(entry.state == State::posted
                          ? hdc_mailer_post(mailer.get(), &entry.slot, 0, entry.number)
                          : hdc_mailer_cancel(mailer.get(), &entry.slot),
                      0);
        }
    }

    Mailer mailer;
    std::deque<Entry> ring = {};
    uint32_t allocations = 0;
};

TEST_F(Mailboxes, ARandomRunAgreesWithAModel)
{
    open(0, 1000);
    ClientModel clients[] = {{join(mailbox_)}, {join(mailbox_)}, {join(mailbox_)}};
    std::vector<Mail> held;
    std::optional<uint32_t> pinned;
    std::mt19937_64 random(seed());
    const auto receive = [&] {
        bool due = false;
        for (uint32_t i = 0; i < 3; i++)
            due |= clients[i].deliverable() && pinned.value_or(i) == i;
        Result<Mail> mail = mailbox_.recv(due ? kLong : no_wait);
        ASSERT_EQ(code(mail), due ? 0 : EAGAIN);
        if (!due)
            return;
        ClientModel &client = clients[mail->client()];
        ASSERT_TRUE(client.deliverable() && pinned.value_or(mail->client()) == mail->client());
        ASSERT_EQ(mail->aux(), client.ring.front().number);
        if (random() % 10 == 0) {
            must(mailbox_.rollback(*std::move(mail)));
        } else if (random() % 10 == 0) {
            must(mailbox_.defer(*std::move(mail)));
            pinned.reset();
        } else {
            client.ring.pop_front();
            held.push_back(*std::move(mail));
        }
    };
    for (size_t step = 0; step < scaled(60'000) && !HasFailure(); step++) {
        const auto number = static_cast<uint32_t>(random() % 3);
        // The server takes breaks from freeing, so that the rings fill.
        const uint64_t choice = random() % (step / 5000 % 2 ? 60 : 100);
        if (choice < 20) {
            clients[number].allocate();
        } else if (choice < 30) {
            clients[number].finish(random());
        } else if (choice < 58) {
            receive();
        } else if (choice == 58) {
            must(mailbox_.pin(*(pinned = number)));
        } else if (choice == 59) {
            mailbox_.unpin();
            pinned.reset();
        } else if (!held.empty()) {
            std::swap(held[random() % held.size()], held.back());
            ASSERT_TRUE(has_pattern(held.back().bytes(), held.back().aux()));
            held.pop_back();
        }
    }
    EXPECT_GT(clients[0].allocations, scaled(60'000) / 50);
}

} // namespace
} // namespace hdc::test
