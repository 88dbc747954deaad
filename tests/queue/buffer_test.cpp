// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "queue/fixture.hpp"
#include "session/syscalls.hpp"

#include <hdc/queue.hpp>
#include <linux/mman.h> // MADV_POPULATE_WRITE, which not every C library names
#include <map>
#include <random>
#include <set>
#include <sys/mman.h>
#include <sys/syscall.h>

namespace hdc::test {
namespace {

using Buffers = InGroup;

struct SmallPool : InGroup {
    SmallPool() : InGroup(8 * kMiB) {}

    std::vector<hdc_handle> fill(size_t size) const
    {
        std::vector<hdc_handle> held;
        hdc_buffer buffer;
        int code;
        while ((code = hdc_buffer_alloc(self, size, &buffer)) == 0)
            held.push_back(buffer.handle);
        EXPECT_EQ(code, -ENOMEM);
        return held;
    }

    void free_all(const std::vector<hdc_handle> &held) const
    {
        for (const hdc_handle handle : held)
            must(hdc_buffer_free(self, handle));
    }
};

bool resident(const void *address)
{
    unsigned char flags = 0;
    const uintptr_t page = reinterpret_cast<uintptr_t>(address) & -uintptr_t(getpagesize());
    EXPECT_EQ(mincore(reinterpret_cast<void *>(page), 1, &flags), 0);
    return flags & 1;
}

TEST_F(Buffers, OfEverySizeAreAlignedAndDoNotOverlap)
{
    std::vector<hdc_buffer> held;
    for (size_t power = 2; power <= 256 * kKiB; power *= 2)
        for (const size_t edge : {power, power + power / 8})
            for (const size_t size : {edge - 1, edge, edge + 1}) {
                held.push_back(self.patterned(size, held.size()));
                const auto user = pattern(HDC_USER_DATA_SIZE, held.size());
                must(hdc_buffer_set_user_data(self, held.back().handle, 0, user.data(),
                                              user.size()));
                EXPECT_EQ(held.back().size, size);
                EXPECT_EQ(reinterpret_cast<uintptr_t>(held.back().data) % HDC_BUFFER_ALIGNMENT, 0U);
            }
    EXPECT_EQ(self.info().buffers, held.size());
    for (size_t i = 0; i < held.size(); i++) {
        std::byte user[HDC_USER_DATA_SIZE];
        must(hdc_buffer_get_user_data(self, held[i].handle, 0, user, sizeof user));
        EXPECT_TRUE(has_pattern(bytes_of(held[i]), i) && has_pattern(user, i + 1)) << held[i].size;
        must(hdc_buffer_free(self, held[i].handle));
    }
}

TEST_F(Buffers, CanHaveFourGiB)
{
    if (!std::getenv("HDC_TEST_SCALE") || self.info().pool_size < 2 * HDC_MAX_BUFFER_SIZE)
        GTEST_SKIP() << "needs HDC_TEST_SCALE and 16 GiB of memory";
    const uint32_t queue = self.create(1);
    hdc_buffer buffer = self.alloc(HDC_MAX_BUFFER_SIZE);
    fill_pattern(bytes_of(buffer).last(100), 1);
    must(hdc_enqueue(self, queue, buffer.handle, 0));
    must(hdc_dequeue(self, queue, 0, &buffer));
    EXPECT_EQ(buffer.length, HDC_MAX_BUFFER_SIZE);
    EXPECT_TRUE(has_pattern(bytes_of(buffer).last(100), 1));
    must(hdc_buffer_free(self, buffer.handle));
}

TEST_F(SmallPool, TellsTooBigFromFull)
{
    hdc_buffer buffer;
    EXPECT_EQ(hdc_buffer_alloc(self, 0, &buffer), -EINVAL);
    EXPECT_EQ(hdc_buffer_alloc(self, 1, nullptr), -EINVAL);
    for (const size_t size : {8 * kMiB, HDC_MAX_BUFFER_SIZE + 1, SIZE_MAX})
        EXPECT_EQ(hdc_buffer_alloc(self, size, &buffer), -EMSGSIZE);
    const hdc_buffer most = self.alloc(7 * kMiB);
    EXPECT_EQ(hdc_buffer_alloc(self, 2 * kMiB, &buffer), -ENOMEM);
    for (const char *fact : {"8388608", "2097152", "pool_size"})
        EXPECT_TRUE(error_mentions(fact));
    must(hdc_buffer_free(self, most.handle));
}

TEST_F(SmallPool, ReusesFreedMemoryAcrossSizes)
{
    for (const size_t size : {kMiB, 1000UL, 3 * kMiB, 40 * kKiB, 7 * kMiB, 500UL}) {
        const std::vector<hdc_handle> held = fill(size);
        EXPECT_GT(held.size() * size, 4 * kMiB) << size;
        EXPECT_LE(self.info().committed_bytes, 8 * kMiB);
        free_all(held);
    }
}

TEST_F(SmallPool, StartsBuffersOfWholePagesOnAPageEvenWhenFull)
{
    const size_t page = getpagesize();
    const auto expect_aligned = [&](const std::vector<hdc_handle> &held) {
        EXPECT_FALSE(held.empty());
        for (const hdc_handle handle : held) {
            hdc_buffer buffer;
            must(hdc_buffer_get(self, handle, &buffer));
            ASSERT_EQ(reinterpret_cast<uintptr_t>(buffer.data) % page, 0U) << buffer.size;
        }
        free_all(held);
    };
    for (const size_t pages : {1, 3, 17})
        expect_aligned(fill(pages * page));

    // What is free then is only in spans of a larger size, which is no multiple of a page.
    std::vector<hdc_handle> kept;
    for (size_t i = 0; const hdc_handle handle : fill(page + page / 8)) {
        if (i++ % 3 == 1)
            kept.push_back(handle);
        else
            must(hdc_buffer_free(self, handle));
    }
    expect_aligned(fill(page));
    free_all(kept);
}

TEST_F(SmallPool, GivesOneMemberWhatAnotherHasFreed)
{
    std::vector<hdc_handle> held = fill(4 * kKiB);
    must(hdc_buffer_free(self, std::exchange(held[held.size() / 2], held.back())));
    held.pop_back();
    const Member other(name);
    must(hdc_buffer_free(other, other.alloc(4 * kKiB).handle));
    other.alloc(10);
    free_all(held);
}

TEST_F(SmallPool, StillFansOutWhenMessagesHaveFilledIt)
{
    const uint32_t source = self.create(8192);
    const uint32_t left = self.create(4);
    const uint32_t right = self.create(4);
    const std::vector<hdc_handle> held = fill(32 * kKiB);
    const std::vector<hdc_handle> crumbs = fill(1);
    for (const hdc_handle handle : held)
        must(hdc_enqueue(self, source, handle, 0));
    must(self.bind(source, left));
    must(self.bind(source, right));
    for (size_t i = 0; i < held.size() * 2 - 4; i++) {
        hdc_buffer buffer;
        ASSERT_EQ(hdc_dequeue(self, i < 4 || i % 2 ? left : right, kPatience, &buffer), 0);
        must(hdc_buffer_free(self, buffer.handle));
    }
    free_all(crumbs);
}

TEST_F(Buffers, AreCommittedBeforeUseAndGivenBackOnceIdle)
{
    EXPECT_EQ(self.info().committed_bytes, 0U);
    const hdc_buffer buffer = self.alloc(8 * kMiB);
    EXPECT_TRUE(resident(&bytes_of(buffer).back()));
    must(hdc_buffer_free(self, buffer.handle));
    EXPECT_TRUE(eventually([&] { return !resident(&bytes_of(buffer).back()); }));
}

// What is no longer used is given back, as the test above shows.
TEST_F(Buffers, ThatABurstAddedFallIdleThoughTrafficGoesOn)
{
    const Member other(name);
    const uint32_t queue = self.create(HDC_MAX_QUEUE_DEPTH);
    other.attach({queue});
    for (const std::vector<size_t> &sizes :
         {std::vector<size_t>{4000}, {kMiB}, {3000, 5000, 9000, 20'000, 50'000, 200'000}}) {
        std::map<void *, size_t> used;
        size_t count = 0;
        const auto send = [&] {
            const Member &producer = count / sizes.size() % 2 ? self : other;
            const hdc_buffer buffer = producer.alloc(sizes[count++ % sizes.size()]);
            must(hdc_enqueue(producer, queue, buffer.handle, 0));
            return buffer.size;
        };
        const auto receive = [&] {
            hdc_buffer buffer;
            must(hdc_dequeue(self, queue, 0, &buffer));
            must(hdc_buffer_free(self, buffer.handle));
            used[buffer.data] = buffer.size;
        };
        for (size_t bytes = 0; bytes < 28 * kMiB;)
            bytes += send();
        const size_t burst = count;
        for (size_t i = 2; i < burst; i++)
            receive();
        used.clear();
        while (count < 2 * burst) {
            send();
            receive();
        }
        size_t bytes = 0;
        for (const auto &[data, size] : used)
            bytes += size;
        EXPECT_LT(bytes, 14 * kMiB) << sizes[0];
        receive();
        receive();
        hdc_group_trim(self);
    }
}

TEST_F(Buffers, OfMixedLifetimesDoNotInflateThePool)
{
    std::mt19937 random(1);
    std::vector<hdc_handle> held(3000);
    for (hdc_handle &each : held)
        each = self.alloc(4000).handle;
    for (size_t turn = 0, oldest = 0; turn < 60'000; turn++) {
        hdc_handle newest = self.alloc(4000).handle;
        if (random() % 2)
            std::swap(newest, held[oldest++ % held.size()]);
        must(hdc_buffer_free(self, newest));
    }
    EXPECT_LT(self.info().committed_bytes, 30 * kMiB);
    for (const hdc_handle each : held)
        must(hdc_buffer_free(self, each));
}

TEST_F(Buffers, CountAsCommittedWhereTheKernelCannotTakeThemBack)
{
    spawn([&] {
        filter_syscall(SYS_fallocate, SECCOMP_RET_ERRNO | EOPNOTSUPP);
        const Member member(unique_name(), 4 * kMiB);
        for (const size_t size : {2 * kMiB, 3 * kMiB}) {
            must(hdc_buffer_free(member, member.alloc(size).handle));
            must(hdc_group_trim(member));
            EXPECT_GE(member.info().committed_bytes, size);
        }
    }).join();
}

TEST_F(Buffers, AndQueuesFailCleanlyWhenMemoryCannotBeCommitted)
{
    int code = -ENOMEM;
    int allowed = 0;
    for (; code == -ENOMEM; allowed++) {
        const auto use_everything = [&] {
            hdc_buffer buffer{};
            hdc_buffer reference{};
            uint32_t queue;
            const hdc_queue_options open{0, 0, 0, HDC_RIGHT_ALL, {}};
            code = hdc_buffer_alloc(self, kMiB, &buffer)
                       ?: hdc_buffer_share(self, buffer.handle, &reference)
                       ?: hdc_queue_create(self, nullptr, &open, &queue);
            hdc_buffer_free(self, buffer.handle);
            hdc_buffer_free(self, reference.handle);
        };
        int commits = 0;
        supervise(use_everything, [&](const seccomp_data &call) {
            const bool commit = call.nr == SYS_madvise && call.args[2] == MADV_POPULATE_WRITE;
            return commit && commits++ >= allowed ? ENOMEM : 0;
        });
        hdc_group_trim(self);
        EXPECT_EQ(self.info().committed_bytes, 0U);
        EXPECT_EQ(self.info().queues, code == 0 ? 1U : 0U);
    }
    EXPECT_EQ(code, 0);
    EXPECT_GT(allowed, 5);
}

TEST_F(Buffers, KeptForLongDoNotMakeThePoolGrow)
{
    std::vector<hdc_handle> kept(scaled(20'000));
    for (hdc_handle &handle : kept)
        handle = self.alloc(100).handle;
    for (size_t i = 0; i < 20 * kept.size(); i++)
        must(hdc_buffer_free(self, self.alloc(100).handle));
    EXPECT_LT(self.info().committed_bytes, 2 * kept.size() * 400 + 5 * kMiB);
    for (const hdc_handle handle : kept)
        must(hdc_buffer_free(self, handle));
}

TEST_F(Buffers, RefuseStaleForeignAndMadeUpHandles)
{
    const Member other(name);
    const Member stranger(unique_name());
    const uint32_t queue = self.create(1);
    const hdc_handle freed = self.alloc(1).handle;
    must(hdc_buffer_free(self, freed));
    const hdc_handle sent = self.alloc(1).handle;
    must(hdc_enqueue(self, queue, sent, 0));
    EXPECT_EQ(hdc_buffer_free(self, sent), -ESTALE);
    hdc_buffer back;
    must(hdc_dequeue(self, queue, 0, &back));

    // Enough to bring the freed buffer round again, in a span that has been made anew.
    must(hdc_buffer_free(self, back.handle));
    hdc_group_trim(self);
    std::set<hdc_handle> reused;
    while (reused.size() < 500)
        reused.insert(self.alloc(1).handle);
    for (const hdc_handle bad : {freed, sent, back.handle, other.alloc(1).handle,
                                 stranger.alloc(1).handle, hdc_handle{0}, ~hdc_handle{0}}) {
        EXPECT_EQ(hdc_buffer_free(self, bad), -ESTALE);
        EXPECT_EQ(hdc_enqueue(self, queue, bad, 0), -ESTALE);
        EXPECT_EQ(hdc_buffer_get(self, bad, &back), -ESTALE);
        EXPECT_EQ(hdc_buffer_share(self, bad, &back), -ESTALE);
        EXPECT_EQ(hdc_chain_count(self, bad), -ESTALE);
    }
    for (const hdc_handle handle : reused)
        must(hdc_buffer_free(self, handle));
}

TEST_F(Buffers, KeepTheirLengthAndUserDataInBounds)
{
    const std::vector<std::byte> zeros(HDC_USER_DATA_SIZE);
    for (int round = 0; round < 400; round++) {
        hdc_buffer buffer = self.alloc(100);
        std::vector<std::byte> user = pattern(HDC_USER_DATA_SIZE, 1);
        must(hdc_buffer_get_user_data(self, buffer.handle, 0, user.data(), user.size()));
        ASSERT_EQ(user, zeros);

        const size_t offset = round % 250;
        std::vector<std::byte> expected = zeros;
        fill_pattern({&expected[offset], 7}, round);
        must(hdc_buffer_set_user_data(self, buffer.handle, offset, &expected[offset], 7));
        EXPECT_EQ(hdc_buffer_set_user_data(self, buffer.handle, 250, user.data(), 7), -ERANGE);
        EXPECT_EQ(hdc_buffer_get_user_data(self, buffer.handle, SIZE_MAX, user.data(), 2), -ERANGE);
        must(hdc_buffer_get_user_data(self, buffer.handle, 0, user.data(), user.size()));
        ASSERT_EQ(user, expected);

        EXPECT_EQ(hdc_buffer_set_length(self, buffer.handle, round), round > 100 ? -EINVAL : 0);
        must(hdc_buffer_get(self, buffer.handle, &buffer));
        EXPECT_EQ(buffer.length, std::min<size_t>(round, 100));
        must(hdc_buffer_free(self, buffer.handle));
    }
}

TEST_F(Buffers, ShareDataUntilTheLastReferenceGoes)
{
    const hdc_buffer original = self.patterned(5000, 1);
    must(hdc_buffer_set_user_data(self, original.handle, 0, "a", 1));
    hdc_buffer second;
    hdc_buffer third;
    must(hdc_buffer_share(self, original.handle, &second));
    must(hdc_buffer_set_user_data(self, original.handle, 0, "b", 1));
    must(hdc_buffer_set_length(self, original.handle, 1));
    must(hdc_buffer_free(self, original.handle));
    must(hdc_buffer_share(self, second.handle, &third));
    must(hdc_buffer_free(self, second.handle));
    hdc_group_trim(self);

    char letter = 0;
    must(hdc_buffer_get_user_data(self, third.handle, 0, &letter, 1));
    EXPECT_EQ(letter, 'a');
    EXPECT_EQ(third.data, original.data);
    EXPECT_EQ(third.length, 5000U);
    EXPECT_TRUE(has_pattern(bytes_of(third), 1));
    EXPECT_EQ(self.info().used_bytes, 5000U);
    must(hdc_buffer_free(self, third.handle));
}

TEST_F(Buffers, FormChainsThatTravelAsOne)
{
    std::vector<hdc_handle> links;
    for (size_t i = 0; i < HDC_MAX_CHAIN; i++) {
        links.push_back(self.patterned(i + 1, i).handle);
        if (i % 64 != 0)
            must(hdc_chain_append(self, links[i / 64 * 64], links[i]));
    }
    must(hdc_chain_append(self, links[0], links[64]));

    const uint32_t queue = self.create(1);
    const hdc_handle extra = self.alloc(1).handle;
    hdc_buffer found;
    EXPECT_EQ(hdc_chain_append(self, links[0], extra), -E2BIG);
    EXPECT_EQ(hdc_chain_append(self, extra, extra), -ELOOP);
    EXPECT_EQ(hdc_chain_append(self, extra, links[64]), -EINVAL);
    EXPECT_EQ(hdc_chain_append(self, links[1], extra), -EINVAL);
    EXPECT_EQ(hdc_buffer_free(self, links[70]), -EINVAL);
    EXPECT_EQ(hdc_enqueue(self, queue, links[70], 0), -EINVAL);
    EXPECT_EQ(hdc_chain_get(self, links[0], HDC_MAX_CHAIN, &found), -EINVAL);
    EXPECT_EQ(hdc_chain_get(self, extra, 1, &found), -ENOENT);
    must(hdc_buffer_free(self, extra));

    hdc_buffer rest;
    must(hdc_buffer_share(self, links[100], &rest));
    EXPECT_EQ(hdc_chain_count(self, rest.handle), 28);
    must(hdc_enqueue(self, queue, links[0], 0));
    EXPECT_EQ(hdc_buffer_get(self, links[70], &found), -ESTALE);
    spawn([&] {
        const Member child(name);
        child.attach({queue});
        hdc_buffer head;
        must(hdc_dequeue(child, queue, 0, &head));
        for (uint32_t i = 0; i < HDC_MAX_CHAIN; i++) {
            must(hdc_chain_get(child, head.handle, i, &found));
            EXPECT_TRUE(found.length == i + 1 && has_pattern(bytes_of(found), i));
        }
        must(hdc_buffer_free(child, head.handle));
    }).join();
    EXPECT_EQ(self.info().buffers, 2 * 28U);
    must(hdc_buffer_free(self, rest.handle));
}

TEST_F(Buffers, HaveOwnersInCpp)
{
    const Group group = Group::join(name).value();
    QueueOptions options{};
    options.depth = 1;
    const Queue source = group.create_queue("source", options).value();
    const Queue sink = group.create_queue("sink", options).value();
    ASSERT_TRUE(group.bind(source, sink));
    EXPECT_EQ(group.routes()->size(), 1U);
    EXPECT_EQ(group.queues()->size(), 2U);
    EXPECT_EQ(group.members()->size(), 2U);

    Buffer buffer = group.alloc(10).value();
    ASSERT_TRUE(buffer.set_length(3) && buffer.append(group.alloc(4).value()));
    EXPECT_EQ(buffer.chain_get(1)->bytes().size(), 4U);
    ASSERT_TRUE(source.enqueue(buffer.share().value()) && source.enqueue_copy({}));
    EXPECT_EQ(source.enqueue(std::move(buffer), no_wait).error(),
              std::errc::resource_unavailable_try_again);
    // NOLINTNEXTLINE(bugprone-use-after-move): a failed enqueue consumes nothing
    EXPECT_EQ(buffer.chain_count().value(), 2U);

    EXPECT_EQ(group.open_queue("sink")->peek().value(), 7U);
    buffer = sink.dequeue().value();
    EXPECT_EQ(sink.dequeue_copy({}).value(), 0U);
    EXPECT_EQ(sink.info()->dequeued, 2U);
    EXPECT_EQ(group.info()->buffers, 4U);
}

} // namespace
} // namespace hdc::test
