// SPDX-License-Identifier: GPL-2.0 OR MIT
// Memory follows use: windows, trims, and the limits that a process runs under.
#include "session/peers.hpp"

#include <algorithm>
#include <deque>
#include <fstream>
#include <hdc/cq.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>

namespace hdc::test {
namespace {

using Memory = LeakChecked;

constexpr uid_t kNobodyInParticular = 54321;

size_t mapped_bytes()
{
    size_t bytes = 0;
    for (const SharedMapping &mapping : shared_mappings())
        bytes += mapping.size;
    return bytes;
}

int lend(hdc_session *session, size_t size, int64_t timeout_ns = 0)
{
    hdc_loan loan;
    return hdc_take_loan(session, size, timeout_ns, &loan)
               ?: hdc_send_loan(session, &loan, size, 0);
}

size_t lend_until_full(hdc_session *session, size_t size)
{
    size_t sent = 0;
    int code;
    while ((code = lend(session, size)) == 0)
        sent++;
    EXPECT_EQ(code, -EAGAIN) << hdc_last_error();
    return sent;
}

size_t release_all(hdc_session *session)
{
    size_t count = 0;
    for (hdc_view view; hdc_recv_view(session, 0, &view) == 0; count++)
        must(hdc_release_view(session, &view));
    return count;
}

TEST_F(Memory, ThatIsMappedGrowsWithWhatIsInFlight)
{
    const size_t before = mapped_bytes();
    const Pair pair;
    must(send_pattern(pair.client, 32 * kKilo, 1));
    must(send_pattern(pair.server, 32 * kKilo, 2));
    EXPECT_TRUE(receives(pair.server, 32 * kKilo, 1) && receives(pair.client, 32 * kKilo, 2));
    EXPECT_LE(mapped_bytes() - before, 2 * kMega);
}

TEST_F(Memory, OfUnreadLoansIsLimitedByAWindow)
{
    const Pair pair;
    EXPECT_EQ(lend_until_full(pair.client, 256 * kKilo), 64U);
    EXPECT_EQ(hdc_session_poll(pair.client, HDC_READY_SEND), 0);
    Blocked waiting([&] { return lend(pair.client, 256 * kKilo, kPatience); });
    hdc_view held;
    must(hdc_recv_view(pair.server, 0, &held));
    EXPECT_EQ(waiting.result(), 0) << "a loan that has been read counts no longer";
    must(hdc_release_view(pair.server, &held));
    release_all(pair.server);

    EXPECT_EQ(lend_until_full(pair.client, 5 * kMega), 4U);
    EXPECT_LE(resident_shared_bytes(), 21 * kMega) << "the smaller blocks should have gone";
    const Pair wide({.send_window = 20 * kMega});
    EXPECT_EQ(lend_until_full(wide.client, 2 * kMega), 10U);
}

TEST_F(Memory, OfMixedSizesIsCommittedOnce)
{
    const Pair pair;
    const auto cycle = [&] {
        lend_until_full(pair.client, 4 * kMega);
        release_all(pair.server);
        must(send_pattern(pair.client, 20 * kKilo, 1));
        release_all(pair.server);
        return shared_mappings();
    };
    cycle();
    const std::vector<SharedMapping> settled = cycle();
    hdc_loan loan;
    must(hdc_take_loan(pair.client, 4 * kMega, 0, &loan));
    fill_pattern(bytes_of(loan), 1);
    must(hdc_return_loan(pair.client, &loan));
    EXPECT_TRUE(cycle() == settled && has_pattern(bytes_of(loan), 1));
}

TEST_F(Memory, ForTheLargestMessageIsNotFragmentedByHeldViews)
{
    constexpr size_t kLargest = 4 * kMega;
    const Pair pair({.max_message_size = kLargest});
    for (const size_t size : {20 * kKilo, 256 * kKilo}) {
        while (lend(pair.client, size) == 0 && lend(pair.client, kMega) == 0) {
        }
        hdc_view view;
        for (int count = 0; hdc_recv_view(pair.server, 0, &view) == 0; count++)
            if (count % 4 != 0)
                must(hdc_release_view(pair.server, &view));
        EXPECT_EQ(lend(pair.client, kLargest), 0);
        EXPECT_EQ(release_all(pair.server), 1U);
    }
}

TEST_F(Memory, OfReleasedViewsIsMostlyFreedAtOnce)
{
    const Pair pair;
    const std::vector<std::byte> message(16 * kKilo);
    std::vector<hdc_view> views(1000);
    for (hdc_view &view : views) {
        must(hdc_send(pair.client, message.data(), message.size(), 0));
        must(hdc_recv_view(pair.server, 0, &view));
    }
    const auto still_mapped = [&] {
        return std::ranges::count_if(views, [](const hdc_view &view) {
            return msync(const_cast<void *>(view.data), 1, MS_ASYNC) == 0;
        });
    };
    for (const hdc_view &view : views)
        must(hdc_release_view(pair.server, &view));
    EXPECT_EQ(still_mapped(), 256);
    must(hdc_session_trim(pair.server));
    EXPECT_EQ(still_mapped(), 0);
}

// Each way of using a session after a burst runs in a process of its own, so that they can share
// the wait.
TEST_F(Memory, OfABurstGoesBackByItself)
{
    using Use = std::function<void(const Pair &, hdc_cq *)>;
    const auto blocked_in = [](const Pair &pair, const std::function<ssize_t()> &call) {
        static const Blocked &once = *new Blocked(call);
        EXPECT_EQ(hdc_session_alive(pair.client), 0) << &once;
    };
    hdc_completion news;
    const std::pair<const char *, Use> uses[] = {
        {"a receive that stays blocked",
         [&](const Pair &pair, hdc_cq *) {
             blocked_in(pair, [&] { return try_receive(pair.client, HDC_FOREVER); });
         }},
        {"receives that may not wait",
         [](const Pair &pair, hdc_cq *) { try_receive(pair.client); }},
        {"a completion queue that stays blocked",
         [&](const Pair &pair, hdc_cq *cq) {
             blocked_in(pair, [&, cq] { return hdc_cq_poll(cq, &news, 1, HDC_FOREVER); });
         }},
        {"a completion queue in an event loop",
         [&](const Pair &, hdc_cq *cq) {
             if (readable(hdc_cq_fd(cq)))
                 hdc_cq_poll(cq, &news, 1, 0);
         }},
        {"a slow stream of the same loans",
         [](const Pair &pair, hdc_cq *) {
             must(lend(pair.client, 256 * kKilo));
             release_all(pair.server);
         }},
        {"small messages that ring the bell",
         [](const Pair &pair, hdc_cq *) {
             must(hdc_session_fd(pair.server));
             must(hdc_send(pair.client, "", 1, 0));
             release_all(pair.server);
         }},
        {"small messages that fill laps",
         [](const Pair &pair, hdc_cq *) {
             for (int count = 0; count < 20; count++) {
                 must(send_pattern(pair.client, 16 * kKilo, 0));
                 must(try_receive(pair.server));
             }
         }},
    };
    std::vector<Child> children;
    for (const auto &[title, use] : uses) {
        children.emplace_back([&] {
            SCOPED_TRACE(title);
            const Pair &pair = *new Pair;
            hdc_cq *cq;
            must(hdc_cq_open(nullptr, &cq));
            must(hdc_cq_add_session(cq, pair.client, 0));
            lend_until_full(pair.client, 256 * kKilo);
            release_all(pair.server);
            EXPECT_EQ(hdc_cq_poll(cq, &news, 1, 0), 1) << "there is room again";
            EXPECT_GE(resident_shared_bytes(), 16 * kMega);
            EXPECT_TRUE(eventually([&] {
                use(pair, cq);
                usleep(50'000);
                return resident_shared_bytes() < 3 * kMega;
            }));
        });
    }
    for (Child &child : children)
        child.join();
}

TEST_F(Memory, OfAnIdleRingGoesBackAndTheRingStillWorks)
{
    const size_t before = resident_shared_bytes();
    const Pair pair;
    std::deque<size_t> unread;
    uint64_t sent = 0, received = 0;
    for (size_t round = 1; round < 60; round++) {
        for (size_t count = round * 7 % 40; count > 0; count--) {
            const size_t size = sent * 2654435761 % (round % 3 ? 16 * kKilo : 100);
            if (send_pattern(pair.client, size, sent, 0) == 0)
                unread.push_back(size), sent++;
        }
        must(hdc_session_trim(pair.client));
        for (; unread.size() > round % 4; unread.pop_front())
            ASSERT_TRUE(receives(pair.server, unread.front(), received++));
    }
    release_all(pair.server);
    fill(pair.client, kKilo);
    release_all(pair.server);
    EXPECT_GE(resident_shared_bytes() - before, 256 * kKilo);
    must(hdc_session_trim(pair.client));
    EXPECT_LE(resident_shared_bytes() - before, 16U * getpagesize());
}

TEST_F(Memory, StaysOutOfCoreDumps)
{
    const Pair pair;
    must(send_pattern(pair.client, kLarge, 1));
    EXPECT_TRUE(receives(pair.server, kLarge, 1));
    size_t checked = 0;
    std::ifstream maps("/proc/self/smaps");
    for (std::string line; std::getline(maps, line);) {
        if (line.starts_with("VmFlags:") && line.contains(" ms ")) {
            EXPECT_TRUE(line.contains(" dd ")) << line;
            checked++;
        }
    }
    EXPECT_GE(checked, 6U);
}

TEST_F(Memory, OfAPayloadIsAlignedForVectorsAndDevices)
{
    const Pair pair;
    const size_t page = getpagesize();
    for (const size_t size : {size_t{100}, size_t{512}, page, size_t{777}, 4 * page, 3 * kKilo,
                              5 * page, 17 * kKilo + 1, 300 * page}) {
        const size_t alignment = size % page == 0 ? page : 64;
        hdc_loan loan;
        must(hdc_take_loan(pair.client, size, 0, &loan));
        EXPECT_EQ(reinterpret_cast<uintptr_t>(loan.data) % alignment, 0U) << size;
        must(hdc_send_loan(pair.client, &loan, size, 0));
        must(send_pattern(pair.client, size, 0));
        for (hdc_view view; hdc_recv_view(pair.server, 0, &view) == 0;)
            EXPECT_EQ(reinterpret_cast<uintptr_t>(view.data) % alignment, 0U) << size;
    }
}

// Its peer has no limit, and runs as far ahead as it can.
class Limited : public LeakChecked {
protected:
    void SetUp() override
    {
        if (sanitized())
            GTEST_SKIP() << "a sanitizer needs more memory than these limits leave";
    }

    // A loan of `too_large` has to fail, with an error in which the limit is `named`.
    void exchange_under(const std::function<void()> &limit, size_t too_large, const char *named)
    {
        constexpr size_t kAhead = 30;
        const OwnedListener listener = listen_on(scratch_.file(), {.send_window = kAhead * kMega});
        must(chmod(scratch_.file().c_str(), 0777));
        Child limited([&] {
            std::vector<std::byte> buffer(kMega);
            limit();
            const OwnedSession session = connect_to(scratch_.file());
            const size_t sent = lend_until_full(session, kMega);
            EXPECT_TRUE(sent >= 2 && sent <= 16) << sent;
            full_.pass();
            for (size_t count = 0; count < 4; count++) {
                must(lend(session, kMega, kPatience));
                must(hdc_send(session, buffer.data(), kMega - count, kPatience));
            }
            must(hdc_send(session, "", 0, kPatience));
            for (size_t count = 0; count < kAhead; count++)
                EXPECT_EQ(hdc_recv(session, buffer.data(), kMega, kPatience), ssize_t{kMega});

            EXPECT_EQ(lend(session, too_large, kPatience), -ENOMEM);
            EXPECT_TRUE(error_mentions(named) && error_mentions(std::to_string(too_large)));
        });
        const OwnedSession session = accept_from(listener);
        for (size_t count = 0; count < kAhead; count++)
            must(lend(session, kMega));
        full_.take();
        for (hdc_view view{.size = 1}; view.size > 0; must(hdc_release_view(session, &view)))
            must(hdc_recv_view(session, kPatience, &view));
        limited.join();
    }

    static void lock_at_most_8_mib()
    {
        set_limit(RLIMIT_MEMLOCK, 8 * kMega);
        if (geteuid() == 0)
            become_user(kNobodyInParticular);
        must(mlockall(MCL_FUTURE));
    }

    const Scratch scratch_;
    const Baton full_;
};

TEST_F(Limited, ByLockedMemoryWindowsShrinkAndTheLimitIsNamed)
{
    exchange_under(lock_at_most_8_mib, 16 * kMega, "RLIMIT_MEMLOCK");
}

TEST_F(Limited, ByAddressSpaceWindowsShrinkAndTheLimitIsNamed)
{
    const auto leave_24_mib = [] {
        size_t pages = 0;
        std::ifstream("/proc/self/statm") >> pages;
        set_limit(RLIMIT_AS, pages * getpagesize() + 24 * kMega);
    };
    exchange_under(leave_24_mib, 32 * kMega, "RLIMIT_AS");
}

TEST_F(Limited, ByACgroupWindowsShrinkAndTheLimitIsNamed)
{
    if (!in_vm())
        GTEST_SKIP() << "needs a cgroup of its own";
    const std::string cgroup = make_cgroup(12 * kMega);
    exchange_under([&] { std::ofstream(cgroup + "/cgroup.procs") << 0; }, 16 * kMega, "memory.max");
    EXPECT_TRUE(eventually([&] { return rmdir(cgroup.c_str()) == 0; }));
}

TEST_F(Limited, ByLockedMemoryASessionGetsWhatOthersAreNotUsing)
{
    Child([] {
        std::vector<std::byte> buffer(kMega);
        lock_at_most_8_mib();
        const Pair pairs[3];
        for (const Pair &pair : pairs) {
            for (const bool forth : {true, false}) {
                must(hdc_send(forth ? pair.client : pair.server, buffer.data(), kMega, 0));
                must(hdc_recv(forth ? pair.server : pair.client, buffer.data(), kMega, 0));
            }
        }
        const Pair last;
        for (int count = 0; count < 2; count++)
            EXPECT_EQ(hdc_send(last.client, buffer.data(), 64 * kKilo, 0), 0) << "two always fit";
    }).join();
}

TEST_F(Limited, ByLockedMemoryAMessageThatCannotBeMappedStaysQueued)
{
    Child([&] {
        const Pair pair;
        hdc_loan loan;
        must(hdc_take_loan(pair.client, 9 * kMega, 0, &loan));
        fill_pattern(bytes_of(loan).first(100), 2);
        must(hdc_send_loan(pair.client, &loan, 100, 0));
        must(send_pattern(pair.client, 9 * kMega, 1));
        lock_at_most_8_mib();
        EXPECT_TRUE(receives(pair.server, 100, 2)) << "only the message's size counts";
        hdc_view view;
        EXPECT_EQ(hdc_recv_view(pair.server, HDC_FOREVER, &view), -ENOMEM);
        EXPECT_TRUE(error_mentions("ulimit -l"));
        must(munlockall());
        EXPECT_TRUE(receives(pair.server, 9 * kMega, 1));
    }).join();
}

TEST_F(Limited, ByNothingLockedMemoryFollowsUse)
{
    if (geteuid() != 0)
        GTEST_SKIP() << "needs CAP_IPC_LOCK";
    Child([] {
        const Pair early;
        must(lend(early.client, kLarge));
        must(mlockall(MCL_CURRENT | MCL_FUTURE));
        const Pair late;
        for (const Pair *pair : {&early, &late}) {
            must(lend(pair->client, 2 * kMega));
            release_all(pair->server);
        }
        EXPECT_LE(resident_shared_bytes(), 11 * kMega);
        for (const Pair *pair : {&early, &late})
            must(hdc_session_trim(pair->client));
        EXPECT_LE(resident_shared_bytes(), 3 * kMega);
    }).join();
}

} // namespace
} // namespace hdc::test
