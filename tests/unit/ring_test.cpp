// SPDX-License-Identifier: GPL-2.0 OR MIT
// The ring and the arena, on plain memory.
#include "ring/copy.hpp"
#include "ring/reader.hpp"
#include "ring/writer.hpp"
#include "session/arena.hpp"
#include "support/harness.hpp"

#include <cstring>
#include <deque>
#include <random>
#include <thread>

namespace hdc::test {
namespace {

using State = ring::Record::State;

class Ring : public testing::Test {
protected:
    static size_t some_size(std::mt19937_64 &random, bool only_small)
    {
        const size_t limit = only_small || random() % 2 ? ring::kOneLinePayload
                             : random() % 4             ? 4 * kCacheLine
                                                        : ring::kMaxPayload;
        return random() % (limit + 1);
    }

    // Each line of the payload starts with what would be a new stamp there on the next lap.
    void post_forgeries(size_t size)
    {
        const ring::Reservation slot = writer_.reserve(size);
        std::memset(slot.payload(), 0xff, size);
        for (size_t at = kCacheLine; at <= size; at += kCacheLine) {
            const uint64_t forged =
                ring::make_stamp(slot.position + at + ring::kSize, ring::Kind::message, 1);
            std::memcpy(slot.start + at, &forged, sizeof forged);
        }
        ring::Writer::post(slot, ring::Kind::message, size);
    }

    std::vector<std::byte> memory_{ring::kSize};
    ring::Writer writer_{memory_.data(), ring::Writer::kWhollyBacked};
    ring::Reader reader_{memory_.data()};
};

TEST_F(Ring, OldPayloadNeverPassesForAStamp)
{
    // The lap field wraps after 64 laps.
    constexpr uint64_t kLaps = 70;
    std::mt19937_64 random(seed());
    std::deque<size_t> unread;
    size_t series_size = 0;
    while (reader_.position() < std::max<uint64_t>(kLaps, scaled(400)) * ring::kSize) {
        // Two laps of small records, or of records of one size, let the writer stop scrubbing.
        const uint64_t lap = reader_.position() / ring::kSize % 16;
        if (lap == 0 || random() % 2000 == 0)
            series_size = random() % (random() % 2 ? 8 * kCacheLine : ring::kMaxPayload);
        for (size_t burst = random() % 64 ? random() % 4 : 5000; burst > 0; burst--) {
            // A sender that times out, or changes its mind, can leave a lap ended early.
            if (random() % 3000 == 0)
                writer_.wrap_for(ring::kMaxPayload);
            const size_t size = lap >= 3 && lap < 12 ? series_size : some_size(random, lap >= 13);
            if (!writer_.fits(size) && !writer_.wrap_for(size)) {
                ASSERT_FALSE(unread.empty());
                break;
            }
            post_forgeries(size);
            unread.push_back(size);
        }
        for (size_t keep = random() % 4 ? 0 : unread.size() / 2; unread.size() > keep;) {
            const ring::Record record = reader_.peek();
            ASSERT_TRUE(record.state == State::present && record.size() == unread.front());
            ASSERT_EQ(reader_.message_size(), record.size());
            reader_.consume(record.size());
            unread.pop_front();
        }
        if (unread.empty()) {
            ASSERT_EQ(reader_.peek().state, State::absent) << "at " << reader_.position();
            ASSERT_GT(reader_.message_size(), ring::kSizeMask);
        }
        ASSERT_TRUE(writer_.take_credit(reader_.position()));
    }
}

TEST_F(Ring, CreditOnlyMovesForwardOverWhatWasWritten)
{
    post_forgeries(100);
    EXPECT_FALSE(writer_.take_credit(3 * kCacheLine));
    EXPECT_FALSE(writer_.take_credit(1));
    EXPECT_TRUE(writer_.take_credit(2 * kCacheLine));
    EXPECT_FALSE(writer_.take_credit(kCacheLine));
}

TEST_F(Ring, TheWriterStaysInsideItsBackedMemory)
{
    constexpr size_t kBacked = 2 * kKiB;
    std::fill(memory_.begin() + kBacked, memory_.end(), std::byte{1});
    writer_.set_backed_until(kBacked);
    while (writer_.wrap_for(100))
        post_forgeries(100);
    EXPECT_EQ(std::count(memory_.begin() + kBacked, memory_.end(), std::byte{1}),
              ssize_t{ring::kSize - kBacked});
    writer_.set_backed_until(writer_.backing_needed(100));
    EXPECT_TRUE(writer_.fits(100));
}

TEST_F(Ring, CarriesPayloadsBetweenThreads)
{
    const uint64_t total = scaled(100'000);
    std::atomic<uint64_t> credit = 0;
    const std::jthread producer([&] {
        std::mt19937_64 random(seed());
        for (uint64_t key = 0; key < total; key++) {
            const size_t size = some_size(random, false);
            while (!writer_.fits(size) &&
                   !(writer_.take_credit(credit.load(std::memory_order_acquire)) &&
                     writer_.wrap_for(size)))
                usleep(20);
            const ring::Reservation slot = writer_.reserve(size);
            fill_pattern({slot.payload(), size}, key);
            ring::Writer::post(slot, ring::Kind::message, size);
        }
    });
    std::mt19937_64 random(seed());
    uint64_t wrong = 0;
    for (uint64_t key = 0; key < total; key++) {
        ring::Record record;
        while ((record = reader_.peek()).state == State::absent)
            std::this_thread::yield();
        wrong += record.size() != some_size(random, false) ||
                 !has_pattern({record.payload, record.size()}, key);
        reader_.consume(record.size());
        credit.store(reader_.position(), std::memory_order_release);
    }
    EXPECT_EQ(wrong, 0U);
}

TEST(Copy, PastTheCacheIsExactAtEveryAlignment)
{
    const std::vector<std::byte> source = pattern(300, 1);
    for (size_t offset = 0; offset <= kCacheLine; offset++) {
        for (size_t size = 0; size < 200; size++) {
            std::vector<std::byte> got(300), wanted(300);
            ring::copy_past_cache(&got[offset], &source[size % 7], size);
            std::copy_n(&source[size % 7], size, &wanted[offset]);
            ASSERT_EQ(got, wanted) << size << " bytes at " << offset;
        }
    }
}

TEST(Stamp, KeepsTheTimeOfPostingAcrossItsWrap)
{
    for (const int64_t posted : {int64_t{1} << 20, (int64_t{1} << 42) - 400})
        EXPECT_EQ(ring::age_ns(ring::make_stamp(0, ring::Kind::message, 9, posted), posted + 1000),
                  1000U);
    EXPECT_EQ(ring::age_ns(ring::make_stamp(0, ring::Kind::message, 9), 1000), 0U);
}

TEST(Arena, AlwaysFindsTheLowestFitThatAMapOfEveryByteShows)
{
    constexpr size_t kSize = 300;
    std::mt19937_64 random(seed());
    Arena arena(kSize);
    std::string map(kSize, '.');
    std::vector<std::pair<size_t, size_t>> taken;
    const auto give_back_one = [&] {
        std::swap(taken[random() % taken.size()], taken.back());
        const auto [start, size] = taken.back();
        taken.pop_back();
        arena.give_back(start, size);
        map.replace(start, size, size, '.');
    };
    for (size_t step = scaled(20'000); step > 0; step--) {
        const size_t size = 1 + random() % 30;
        const size_t alignment = random() % 2 ? 1 : 8;
        const std::optional<size_t> start = arena.find(size, alignment);
        size_t lowest = map.find(std::string(size, '.'));
        while (lowest != std::string::npos && lowest % alignment != 0)
            lowest = map.find(std::string(size, '.'), lowest + 1);
        ASSERT_EQ(start.value_or(std::string::npos), lowest);
        if (start) {
            arena.take(*start, size);
            map.replace(*start, size, size, '#');
            taken.emplace_back(*start, size);
        }
        if (!start || random() % 3 == 0)
            give_back_one();
    }
    while (!taken.empty())
        give_back_one();
    EXPECT_TRUE(arena.find(kSize) == 0U);
}

} // namespace
} // namespace hdc::test
