// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "jetty/fixture.hpp"

#include <deque>
#include <random>

namespace hdc::test {
namespace {

using Jetties = Serving;

JettyOptions with_depth(uint32_t depth, hdc_cq *cq = nullptr, uint64_t cookie = 0)
{
    return {.cq = cq, .cookie = cookie, .send_depth = depth, .recv_depth = depth, .reserved = {}};
}

template <class Source>
void expect_done(Source &source, uint32_t events, uint64_t request, size_t length, int status = 0)
{
    const Completion found = next(source);
    EXPECT_EQ(std::tuple(found.events, found.request, found.length, found.status),
              std::tuple(events, request, length, status));
}

TEST_F(Jetties, CarryEverySizeWholeToAndFromPlainCalls)
{
    const size_t sizes[] = {0, 1, 55, 56, 57, 120, 121, 16383, 16384, 16385, 300'000, 3 << 20};
    Session session = spawn([&](Session &far) {
        for (const size_t size : sizes) {
            std::vector<std::byte> message(size);
            EXPECT_EQ(must(far.recv(message, kLong)), size);
            must(far.send(message));
        }
    });
    hdc_session *const handle = session.get();
    Jetty jetty = must(Jetty::open(std::move(session)));
    for (const size_t size : sizes) {
        const std::vector<std::byte> message = pattern(size, size);
        std::vector<std::byte> echo(size);
        must(jetty.post_send(message, size + 1));
        expect_done(jetty, HDC_CQ_SENT, size + 1, size);
        must(jetty.post_recv(echo, size + 2));
        expect_done(jetty, HDC_CQ_RECEIVED, size + 2, size);
        EXPECT_TRUE(has_pattern(echo, size)) << size;
    }
    children_[0].join();
    hdc_session_stats stats;
    ASSERT_EQ(hdc_session_get_stats(handle, &stats), 0);
    EXPECT_EQ(stats.own.send.messages, std::size(sizes));
    EXPECT_EQ(stats.own.recv.messages, std::size(sizes));
}

TEST_F(Jetties, AShortBufferOrAnOversizedSendFailsAloneAndLosesNothing)
{
    Options options{};
    options.max_message_size = 100;
    auto [near, far] = pair(options);
    Jetty jetty = must(Jetty::open(std::move(near)));
    const std::vector<std::byte> message = pattern(101, 1);
    const SendRequest sends[] = {{message.data(), 101, 1}, {message.data(), 100, 2}};
    EXPECT_EQ(must(jetty.post(sends)), 2U);
    expect_done(jetty, HDC_CQ_SENT, 1, 101, -EMSGSIZE);
    expect_done(jetty, HDC_CQ_SENT, 2, 100);

    std::vector<std::byte> buffer(100);
    must(far.send(std::span(buffer).first(must(far.recv(buffer, kLong)))));
    buffer = pattern(100, 2);
    must(jetty.post_recv(std::span(buffer).first(99), 3));
    expect_done(jetty, HDC_CQ_RECEIVED, 3, 100, -EMSGSIZE);
    EXPECT_TRUE(has_pattern(buffer, 2));
    must(jetty.post_recv(buffer, 4));
    expect_done(jetty, HDC_CQ_RECEIVED, 4, 100);
    EXPECT_TRUE(std::equal(buffer.begin(), buffer.end(), message.begin()));
}

TEST_F(Jetties, TakeNoMoreThanTheirDepth)
{
    auto [near, far] = pair();
    Jetty jetty = must(Jetty::open(std::move(near), with_depth(3)));
    uint64_t number = 0;
    const std::vector<SendRequest> sends(5, {&number, sizeof number, 1});
    const std::vector<RecvRequest> receives(5, {&number, sizeof number, 2});
    EXPECT_EQ(must(jetty.post(sends)), 3U);
    EXPECT_EQ(must(jetty.post(receives)), 3U);
    EXPECT_EQ(code(jetty.post(sends)), ENOBUFS);
    EXPECT_EQ(code(jetty.post(receives)), ENOBUFS);
    expect_done(jetty, HDC_CQ_SENT, 1, sizeof number);
    EXPECT_EQ(must(jetty.post(sends)), 1U);
    EXPECT_EQ(far.stats().peer.send.messages, 4U);
}

TEST_F(Jetties, RefuseMisuse)
{
    auto [near, far] = pair();
    CompletionQueue queue = must(CompletionQueue::open());
    hdc_jetty *jetty = nullptr;
    const JettyOptions too_deep = with_depth(HDC_JETTY_MAX_DEPTH + 1);
    const JettyOptions on_queue = with_depth(0, queue.get());
    EXPECT_EQ(hdc_jetty_open(near.get(), &too_deep, &jetty), -EINVAL);
    must(queue.add(near, 1));
    EXPECT_EQ(hdc_jetty_open(near.get(), nullptr, &jetty), -EBUSY);
    must(queue.remove(near));

    hdc_session *const session = near.release();
    ASSERT_EQ(hdc_jetty_open(session, &on_queue, &jetty), 0);
    Jetty owner(jetty);
    EXPECT_EQ(hdc_jetty_open(session, nullptr, &jetty), -EBUSY);
    EXPECT_EQ(hdc_cq_add_session(queue.get(), session, 1), -EBUSY);
    EXPECT_EQ(hdc_cq_remove_session(queue.get(), session), -ENOENT);
    EXPECT_EQ(poll_code(owner), EBUSY);

    const SendRequest sends[] = {{nullptr, 0, 1}, {nullptr, 1, 2}};
    const RecvRequest nowhere{nullptr, 1, 3};
    EXPECT_EQ(hdc_jetty_post_send(jetty, sends, 2), 1);
    EXPECT_EQ(hdc_jetty_post_send(jetty, sends + 1, 1), -EINVAL);
    EXPECT_EQ(hdc_jetty_post_recv(jetty, &nowhere, 1), -EINVAL);
    EXPECT_EQ(hdc_jetty_post_recv(jetty, nullptr, 0), 0);
    expect_done(queue, HDC_CQ_SENT, 1, 0);
    EXPECT_EQ(poll_code(queue), ETIMEDOUT);
}

// Leaves `depth` sends outstanding, and says how many have completed.
uint64_t stall(Jetty &jetty, std::span<const std::byte> message, uint32_t depth)
{
    uint64_t completed = 0;
    for (uint64_t posted = 0; posted - completed < depth; posted++) {
        must(jetty.post_send(message, posted));
        completed += poll_code(jetty, no_wait) == 0;
    }
    return completed;
}

TEST_F(Jetties, AReceiverThatIsNotReadyHoldsSendsBackAndLosesNone)
{
    for (const size_t size : {4000, 200'000}) {
        const std::vector<std::byte> message = pattern(size, 1);
        Session session = spawn([&](Session &far) {
            std::vector<std::byte> buffer(size);
            const uint64_t count = baton_.take();
            EXPECT_TRUE(eventually([] { return asleep(getppid()); }));
            for (uint64_t i = 0; i < count; i++)
                EXPECT_TRUE(must(far.recv(buffer, kLong)) == size && has_pattern(buffer, 1));
            EXPECT_EQ(code(far.recv(buffer, kLong)), EPIPE);
        });
        {
            Jetty jetty = must(Jetty::open(std::move(session), with_depth(8)));
            const uint64_t completed = stall(jetty, message, 8);
            EXPECT_EQ(poll_code(jetty), ETIMEDOUT);
            baton_.pass(completed + 8);
            for (uint64_t i = 0; i < 8; i++)
                expect_done(jetty, HDC_CQ_SENT, completed + i, size);
        }
        children_.back().join();
    }
}

TEST_F(Jetties, EveryEndCompletesEachOutstandingRequestOnceAndSaysWhich)
{
    const std::vector<std::byte> message(4000);
    for (const int reason : {EPIPE, ECONNRESET, ESHUTDOWN}) {
        Session session = spawn([&](Session &) { baton_.take(); });
        Jetty jetty = must(Jetty::open(std::move(session), with_depth(4)));
        uint64_t next_send = stall(jetty, message, 4);
        uint64_t next_receive = 0;
        for (uint64_t i = 0; i < 4; i++)
            must(jetty.post_recv({}, i));
        if (reason == EPIPE) {
            baton_.pass();
            children_.back().join();
        } else if (reason == ECONNRESET) {
            children_.back().kill();
        } else {
            jetty.shutdown();
        }
        for (int i = 0; i < 8; i++) {
            const Completion done = next(jetty);
            EXPECT_EQ(done.status, -reason);
            EXPECT_EQ(done.request, done.events == HDC_CQ_SENT ? next_send++ : next_receive++);
        }
        EXPECT_EQ(next_receive, 4U);
        EXPECT_EQ(poll_code(jetty, kLong), reason);
        must(jetty.post_send(message, 99));
        expect_done(jetty, HDC_CQ_SENT, 99, message.size(), -reason);
        EXPECT_EQ(poll_code(jetty, kLong), reason);
    }
}

TEST_F(Jetties, ShareAQueueAndEndThereAfterTheirLastMessage)
{
    CompletionQueue queue = must(CompletionQueue::open());
    const int fd = queue.fd();
    Pair quiet = pair();
    const Jetty other = must(Jetty::open(std::move(quiet.near), with_depth(0, queue.get(), 1)));
    Session session = spawn([](Session &far) { must(far.send(bytes_of(5))); });
    Jetty jetty = must(Jetty::open(std::move(session), with_depth(0, queue.get(), 2)));
    children_[0].join();
    EXPECT_EQ(poll_code(queue, no_wait), EAGAIN);
    EXPECT_FALSE(readable(fd));

    uint64_t number = 0;
    must(jetty.post_recv(room_in(number), 8));
    EXPECT_TRUE(readable(fd));
    const Completion done = next(queue);
    EXPECT_EQ(std::tuple(done.cookie, done.request, number), std::tuple(2, 8, 5));
    expect_done(queue, HDC_CQ_ENDED, 0, 0, -EPIPE);
    EXPECT_EQ(poll_code(queue), ETIMEDOUT);
}

TEST_F(Jetties, SendsThatKeepCompletingDoNotStarveReceives)
{
    auto [near, far] = pair();
    Jetty jetty = must(Jetty::open(std::move(near)));
    must(jetty.post_recv({}, 1));
    EXPECT_EQ(poll_code(jetty, no_wait), EAGAIN);
    must(far.send({}));
    uint32_t seen = 0;
    for (int i = 0; i < 2; i++) {
        must(jetty.post_send({}, 2));
        seen |= next(jetty).events;
    }
    EXPECT_EQ(seen, uint32_t{HDC_CQ_SENT | HDC_CQ_RECEIVED});
}

TEST_F(Jetties, OneThreadPostsWhileAnotherSleepsInPoll)
{
    const uint64_t count = scaled(20'000);
    Pair ends = pair();
    Jetty jetty = must(Jetty::open(std::move(ends.near), with_depth(HDC_JETTY_MAX_DEPTH)));
    std::atomic<uint64_t> completed = 0;
    const Blocked polling([&] {
        for (Completion done; jetty.poll({&done, 1}, kLong); completed++)
            EXPECT_EQ(std::tuple(done.request, done.status), std::tuple(completed.load(), 0));
    });
    for (uint64_t i = 0; i < count; i++) {
        while (!jetty.post_send({}, i))
            std::this_thread::yield();
        must(ends.far.recv({}, kLong));
    }
    EXPECT_TRUE(eventually([&] { return completed == count; }));
    jetty.shutdown();
}

// What one end's jetty must hold. Both ends derive a message's size and bytes from its number.
class Model {
public:
    static constexpr uint32_t kDepth = 24;

    explicit Model(Jetty jetty) : jetty_(std::move(jetty)) {}

    void post_sends(size_t count)
    {
        const size_t space = kDepth - sends_.size();
        std::vector<SendRequest> requests;
        for (uint64_t number = sent + sends_.size(); requests.size() < count; number++) {
            const auto &message = sends_.emplace_back(pattern(size_of(number), number));
            requests.push_back({message.data(), message.size(), number});
        }
        expect_posted(jetty_.post(requests), count, space);
        sends_.resize(std::min<size_t>(sends_.size(), kDepth));
    }

    void post_receive(size_t capacity)
    {
        const size_t space = kDepth - receives_.size();
        const RecvRequest request{receives_.emplace_back(capacity).data(), capacity,
                                  receives_done_ + kDepth - space};
        expect_posted(jetty_.post({&request, 1}), 1, space);
        receives_.resize(std::min<size_t>(receives_.size(), kDepth));
    }

    void check(const Completion &done, const Model &peer)
    {
        if (done.events == HDC_CQ_SENT) {
            ASSERT_FALSE(sends_.empty());
            ASSERT_EQ(std::tuple(done.request, done.length, done.status),
                      std::tuple(sent, size_of(sent), 0));
            sends_.pop_front();
            sent++;
            return;
        }
        ASSERT_TRUE(!receives_.empty() && received < peer.posted());
        const size_t size = size_of(received);
        const bool fits = size <= receives_.front().size();
        ASSERT_EQ(std::tuple(done.request, done.length, done.status),
                  std::tuple(receives_done_++, size, fits ? 0 : -EMSGSIZE));
        ASSERT_TRUE(!fits || has_pattern(std::span(receives_.front()).first(size), received++));
        receives_.pop_front();
    }

    static size_t size_of(uint64_t number)
    {
        constexpr size_t kSizes[] = {0, 8, 32, 56, 57, 200, 1500, 16384, 8000, 8000, 16385, 30'000};
        return kSizes[(number * 0x9e3779b97f4a7c15 >> 40) % std::size(kSizes)];
    }

    uint64_t posted() const { return sent + sends_.size(); }

    uint64_t sent = 0;
    uint64_t received = 0;

private:
    static void expect_posted(const Result<size_t> &posted, size_t count, size_t space)
    {
        EXPECT_EQ(posted.value_or(0), std::min(count, space));
        EXPECT_EQ(code(posted), space == 0 ? ENOBUFS : 0);
    }

    Jetty jetty_;
    std::deque<std::vector<std::byte>> sends_;
    std::deque<std::vector<std::byte>> receives_;
    uint64_t receives_done_ = 0;
};

TEST_F(Jetties, ARandomRunAgreesWithAModel)
{
    CompletionQueue queue = must(CompletionQueue::open());
    const int fd = queue.fd();
    auto [near, far] = pair();
    Model ends[] = {
        Model(must(Jetty::open(std::move(near), with_depth(Model::kDepth, queue.get(), 0)))),
        Model(must(Jetty::open(std::move(far), with_depth(Model::kDepth, queue.get(), 1))))};
    const auto poll = [&](size_t capacity) {
        Completion room[8];
        const bool announced = readable(fd);
        const auto found = queue.poll({room, capacity}, no_wait);
        EXPECT_TRUE(announced || !found) << "a completion was pending behind a silent descriptor";
        for (const Completion &done : found.value_or(std::span<Completion>()))
            ends[done.cookie].check(done, ends[1 - done.cookie]);
    };
    std::mt19937_64 random(seed());
    for (size_t step = 0; step < scaled(20'000) && !HasFailure(); step++) {
        Model &end = ends[random() % 2];
        // Receivers take breaks, so that the rings fill.
        const uint64_t choice = random() % (step / 300 % 2 ? 3 : 8);
        if (choice == 0)
            end.post_sends(1 + random() % 5);
        else if (choice <= 2)
            poll(1 + random() % 8);
        else
            end.post_receive(random() % 4 ? 30'000 : 100);
    }
    for (int side = 0; side < 2; side++) {
        for (int steps = 0; ends[side].received < ends[1 - side].posted(); steps++) {
            ASSERT_TRUE(steps < 100'000 && !HasFailure());
            ends[side].post_receive(30'000);
            poll(8);
        }
        EXPECT_GT(ends[side].received, 0U);
    }
}

} // namespace
} // namespace hdc::test
