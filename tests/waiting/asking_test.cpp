// SPDX-License-Identifier: GPL-2.0 OR MIT
// Asking whether there is room has no side effects.
#include "session/countdown.hpp"
#include "waiting/fixture.hpp"

#include <fstream>
#include <set>

namespace hdc::test {
namespace {

size_t resident_shared_bytes()
{
    size_t total = 0;
    bool shared = false;
    std::ifstream maps("/proc/self/smaps");
    for (std::string line; std::getline(maps, line);) {
        const size_t space = line.find(' ');
        if (line[space - 1] != ':')
            shared = line[space + 4] == 's';
        else if (shared && line.starts_with("Rss:"))
            total += std::stoul(line.substr(space)) * kKiB;
    }
    return total;
}

class AskingForRoom : public LeakChecked {
protected:
    static constexpr size_t kSize = 512 * kKiB;

    // Says whether there is room.
    using Question = std::function<bool(hdc_session *)>;

    // `prepare` runs on each new session, while it has no room.
    static void expect_no_side_effects(const Question &ask,
                                       const std::function<void(hdc_session *)> &prepare = {})
    {
        {
            SCOPED_TRACE(
                "the peer keeps its views, so the room is in a block that is yet to be made");
            const Pair pair(kNarrow);
            fill(pair.client, kSize);
            if (prepare)
                prepare(pair.client);
            for (hdc_view view; hdc_recv_view(pair.server, 0, &view) == 0;) {
            }
            expect_free_answer(ask, pair.client);
        }
        SCOPED_TRACE("the room is in memory that a trim has given back");
        const AllLent pair;
        if (prepare)
            prepare(pair.client);
        for (const hdc_loan &loan : std::span(pair.loans).subspan(1))
            must(hdc_return_loan(pair.client, &loan));
        drain(pair.server);
        must(hdc_session_trim(pair.client));
        expect_free_answer(ask, pair.client);
        EXPECT_EQ(pair.try_loan(), 0);
    }

    const OwnedCq cq = open_cq();

private:
    static void expect_free_answer(const Question &ask, hdc_session *session)
    {
        constexpr int kPlenty = 1000;
        const size_t before = resident_shared_bytes();
        heap.start(kPlenty);
        const bool room = ask(session);
        heap.stop();
        EXPECT_TRUE(room);
        EXPECT_EQ(kPlenty - heap.left, 0) << "allocations";
        // A page of counters may be touched for the first time.
        EXPECT_LT(resident_shared_bytes(), before + kSize / 2);
    }
};

TEST_F(AskingForRoom, ByPollingTheSessionTakesNoMemory)
{
    expect_no_side_effects([](hdc_session *session) {
        return hdc_session_poll(session, HDC_READY_SEND) == HDC_READY_SEND;
    });
}

TEST_F(AskingForRoom, ByAwaitingItTakesNoMemory)
{
    for (const int64_t timeout : {int64_t{0}, kPatience})
        expect_no_side_effects(
            [=](hdc_session *session) { return hdc_session_await_room(session, timeout) == 0; });
}

TEST_F(AskingForRoom, ByPollingACompletionQueueTakesNoMemory)
{
    expect_no_side_effects([&](hdc_session *) { return next(cq).events == HDC_CQ_ROOM; },
                           [&](hdc_session *session) { must(hdc_cq_add_session(cq, session, 1)); });
}

// A session's first membership is itself allocated, so this is its second.
TEST_F(AskingForRoom, ByJoiningACompletionQueueTakesNoMemory)
{
    expect_no_side_effects(
        [&](hdc_session *session) { return hdc_cq_add_session(cq, session, 1) == 0; },
        [&](hdc_session *session) {
            must(hdc_cq_add_session(cq, session, 1));
            must(hdc_cq_remove_session(cq, session));
        });
}

// The middle jetty has a send that waits, and the room that comes for it needs a new block.
TEST_F(AskingForRoom, LosesNoCompletionOfAnotherJettyWhenAnAllocationFails)
{
    const std::vector<std::byte> message(kBlock);
    for (size_t spared = 0;; spared++) {
        SCOPED_TRACE(testing::Message() << spared << " allocations succeed");
        Pair pairs[] = {Pair(), Pair(kNarrow), Pair()};
        fill(pairs[1].client, kBlock);
        std::vector<OwnedJetty> jetties;
        for (Pair &pair : pairs)
            jetties.push_back(open_jetty(pair.client, cq, jetties.size()));
        for (const OwnedJetty &jetty : jetties)
            must(post_send(jetty, message.data(), kBlock));
        hdc_view view;
        must(hdc_recv_view(pairs[1].server, 0, &view));

        std::multiset<uint64_t> completed;
        bool failed = false;
        for (ssize_t count = 0; count != -ETIMEDOUT && completed.size() < jetties.size();) {
            hdc_completion room[8];
            if (!failed)
                heap.start(spared);
            count = hdc_cq_poll(cq, room, std::size(room), kPatience);
            heap.stop();
            failed = heap.left < 0;
            for (const hdc_completion &one : std::span(room, std::max<ssize_t>(count, 0))) {
                completed.insert(one.cookie);
                EXPECT_TRUE(one.status == 0 || (one.cookie == 1 && one.status == -ENOMEM));
            }
        }
        ASSERT_EQ(completed, (std::multiset<uint64_t>{0, 1, 2}));
        EXPECT_TRUE(is_quiet(cq));
        if (!failed)
            break;
    }
}

} // namespace
} // namespace hdc::test
