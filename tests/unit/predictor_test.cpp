// SPDX-License-Identifier: GPL-2.0 OR MIT
// The predictor and the budget, on times that are given to them. Nothing here reads a clock.
#include "support/harness.hpp"
#include "wait/budget.hpp"
#include "wait/predictor.hpp"

#include <random>

namespace hdc::test {
namespace {

using Times = std::vector<int64_t>;

constexpr int64_t kStart = 1000 * kSecond;
constexpr size_t kToLearn = 4;

// Microseconds between the wake-ups of a thread in a virtual machine, which slept until each tick
// of a clock or called usleep(1000).
constexpr int kRecordedKilohertz[] = {
    983,  1000, 1020, 973,  999,  1000, 1000, 1000, 1002, 998,  1023, 990,  988,  999,  1001,
    1000, 1000, 1001, 999,  999,  1000, 1003, 998,  1000, 999,  1002, 997,  1000, 1000, 1000,
    1000, 1001, 999,  1001, 1000, 1012, 989,  1000, 999,  999,  1000, 1003, 998,  999,  1001,
    1000, 1000, 1000, 999,  1000, 1001, 1000, 1024, 984,  992,  1003, 1024, 976,  1003, 998,
    999,  1004, 998,  1000, 999,  1000, 1001, 999,  999,  1000, 1000, 1038, 969,  996,  1000,
    994,  999,  1001, 1001, 1016, 989,  1001, 1019, 981,  998,  1004, 995,  1001, 998,  1000,
    1000, 1003, 998,  1011, 991,  1000, 1000, 1003, 996,  1002, 997,  1005, 1000, 997,  999,
    1006, 994,  997,  1002, 1000, 1000, 998,  998,  999,  1002, 1004, 999,  1003, 999,  998};
constexpr int kRecordedUsleep[] = {
    1069, 1069, 1069, 1069, 1068, 1068, 1068, 1034, 1069, 1070, 1070, 1068, 1068, 1070, 1068,
    1066, 1066, 1069, 1067, 1069, 1067, 1067, 1045, 1067, 1067, 1067, 1067, 1068, 1067, 1068,
    1116, 1092, 1072, 1069, 1067, 1072, 1068, 1066, 1068, 1068, 1068, 1065, 1066, 1068, 1067,
    1073, 1074, 1074, 1073, 1073, 1075, 1094, 1068, 1068, 1067, 1069, 1073, 1074, 1072, 1075,
    1074, 1071, 1097, 1111, 1095, 1083, 1096, 1095, 1099, 1092, 1074, 1093, 1081, 1077, 1074,
    1075, 1073, 1077, 1075, 1094, 1098, 1096, 1122, 1082, 1076, 1075, 1074, 1074, 1074, 1074,
    1072, 1075, 1075, 1074, 1072, 1095, 1081, 1076, 1073, 1072, 1074, 1073, 1073, 1098, 1082,
    1076, 1076, 1073, 1107, 1076, 1091, 1145, 1100, 1080, 1100, 1081, 1073, 1096, 1081, 1076};
constexpr int kRecorded30Hertz[] = {
    33379, 33340, 33319, 33351, 33352, 33306, 33329, 33384, 33324, 33312, 33329, 33341,
    33319, 33365, 33275, 33328, 33381, 33341, 33288, 33401, 33297, 33294, 33385, 33337,
    33281, 33362, 33378, 33283, 33335, 33326, 33334, 33354, 33328, 33283, 33407, 33296,
    33291, 33387, 33328, 33302, 33337, 33380, 33289, 33378, 33286, 33304, 33326, 33397,
    33281, 33416, 33330, 33274, 33396, 33321, 33276, 33335, 33348, 33339, 33372, 33302};

Times replayed(std::span<const int> gaps_us)
{
    Times times{kStart};
    for (const int gap : gaps_us)
        times.push_back(times.back() + gap * kMicrosecond);
    return times;
}

Times on_a_clock(int64_t period, size_t count, int64_t jitter = 0, int64_t start = kStart)
{
    std::mt19937_64 random(seed());
    std::uniform_int_distribution<int64_t> error(-jitter, jitter);
    Times times;
    for (size_t i = 0; i < count; i++)
        times.push_back(start + static_cast<int64_t>(i) * period + error(random));
    return times;
}

Times at_random(int64_t mean_gap, size_t count, int64_t start = kStart)
{
    std::mt19937_64 random(seed());
    std::exponential_distribution gap(1 / static_cast<double>(mean_gap));
    Times times{start};
    while (times.size() < count)
        times.push_back(times.back() + std::llround(gap(random)));
    return times;
}

// A reader with a perfect timer, which polls through every window that its budget allows.
class Reader {
public:
    // Gives the share of the messages, after those to learn from, that found it polling.
    double read(const Times &times)
    {
        size_t found = 0;
        for (const int64_t sent_at : times)
            found += await(sent_at);
        return static_cast<double>(found) / static_cast<double>(times.size() - kToLearn);
    }

    bool await(int64_t sent_at)
    {
        for (;; windows++) {
            const Window window = predictor.next_window(now_);
            if (!window || !budget_.allows(window) || sent_at < window.opens)
                break;
            predictor.expect();
            const int64_t from = std::max(now_, window.opens);
            now_ = std::min(sent_at, window.closes);
            polled_ns += now_ - from;
            budget_.charge(window, now_, now_ - from);
            if (now_ == sent_at) {
                predictor.observe_awake(now_);
                return true;
            }
        }
        now_ = sent_at;
        predictor.observe_asleep(sent_at + 30 * kMicrosecond, sent_at);
        return false;
    }

    double share_of_a_core() const
    {
        return static_cast<double>(polled_ns) / static_cast<double>(now_ - kStart);
    }

    hdc_anticipation_stats stats{};
    Predictor predictor{stats};
    int64_t polled_ns = 0;
    int windows = 0; // that closed empty

private:
    Budget budget_;
    int64_t now_ = 0;
};

TEST(Predictor, FindsNearlyEveryMessageOfRecordedSenders)
{
    for (const Times &times :
         {replayed(kRecordedKilohertz), replayed(kRecordedUsleep), replayed(kRecorded30Hertz)}) {
        Reader reader;
        EXPECT_GT(reader.read(times), 0.9);
        EXPECT_LT(reader.share_of_a_core(), 0.03);
    }
}

TEST(Predictor, LearnsAnyPeriodFromFourMessages)
{
    for (int64_t period = 500 * kMicrosecond; period <= 200 * kMs; period += period / 3) {
        Reader reader;
        EXPECT_EQ(reader.read(on_a_clock(period, 100)), 1) << period;
        EXPECT_EQ(reader.stats.period_ns, static_cast<uint64_t>(period));
        EXPECT_EQ(reader.stats.hits, 100 - kToLearn);
        EXPECT_EQ(reader.stats.misses, 0U);
        EXPECT_LT(reader.share_of_a_core(), 0.015) << period;
    }
}

TEST(Predictor, WidensItsWindowForJitter)
{
    for (const int64_t period : {kMs / 2, kMs, 10 * kMs, 100 * kMs}) {
        Reader reader;
        EXPECT_GT(reader.read(on_a_clock(period, 2000, period / 50)), 0.95) << period;
        EXPECT_LT(std::abs(static_cast<int64_t>(reader.stats.period_ns) - period), period / 200);
    }
}

TEST(Predictor, LosesOneMessageToADelayWhetherOrNotTheClockKeepsIt)
{
    for (const bool kept : {false, true}) {
        Times times = on_a_clock(kMs, 100);
        for (size_t i = 50; i < (kept ? times.size() : 51); i++)
            times[i] += 300 * kMicrosecond;
        Reader reader;
        reader.read(times);
        EXPECT_EQ(reader.stats.hits, 100 - kToLearn - 1);
        EXPECT_EQ(reader.stats.misses, 1U);
    }
}

TEST(Predictor, KeepsItsClockThroughSkippedTicks)
{
    Times times = on_a_clock(10 * kMs, 200);
    for (size_t i = 20; i < times.size(); i += 9)
        times.erase(times.begin() + static_cast<ptrdiff_t>(i));
    EXPECT_EQ(Reader().read(times), 1);
}

TEST(Predictor, FollowsABurstToItsEnd)
{
    Times times;
    for (const int64_t tick : on_a_clock(2 * kMs, 200))
        for (int64_t i = 0; i < 6; i++)
            times.push_back(tick + i * 4 * kMicrosecond);
    Reader reader;
    EXPECT_GT(reader.read(times), 0.97);
    EXPECT_EQ(reader.stats.period_ns, uint64_t{2 * kMs});
    EXPECT_EQ(reader.stats.hits, 200 - kToLearn);
}

TEST(Predictor, FindsTheStartOfABurstThatIsTooSlowToPollThrough)
{
    Times times;
    for (const int64_t tick : on_a_clock(kMs, 200))
        times.insert(times.end(), {tick, tick + 100 * kMicrosecond, tick + 200 * kMicrosecond});
    Reader reader;
    reader.read(times);
    EXPECT_EQ(reader.stats.hits, 200 - kToLearn);
    EXPECT_LT(reader.share_of_a_core(), 0.015);
}

TEST(Predictor, LearnsAgainWhenThePeriodChanges)
{
    for (const int64_t later : {kMs / 2, 2 * kMs, 4 * kMs, 8 * kMs, 33 * kMs}) {
        Reader reader;
        reader.read(on_a_clock(4 * kMs, 50));
        reader.read(on_a_clock(later, 40, 0, kStart + 200 * kMs));
        EXPECT_EQ(reader.stats.period_ns, static_cast<uint64_t>(later));
    }
}

TEST(Predictor, TakesFastTrafficAfterASlowClockForWhatItIs)
{
    for (const int64_t slow : {10 * kMs, 33 * kMs, 100 * kMs, 250 * kMs}) {
        for (const size_t ticks : {2, 20}) {
            const Times first = on_a_clock(slow, ticks);
            Reader steady, erratic;
            steady.read(first);
            EXPECT_GT(steady.read(on_a_clock(kMs / 2, 2000, 0, first.back() + kMs)), 0.8) << slow;
            EXPECT_EQ(steady.stats.period_ns, uint64_t{kMs / 2}) << slow;

            erratic.read(first);
            erratic.read(at_random(kMs / 2, 2000, first.back() + kMs));
            EXPECT_LT(erratic.stats.period_ns, static_cast<uint64_t>(slow / 2));
        }
    }
}

TEST(Predictor, FollowsNoClockBeyondTheLongestPeriod)
{
    Times slowing{kStart};
    for (int64_t period = 200 * kMs; period < 2 * kSecond; period += period / 1000)
        slowing.push_back(slowing.back() + period);
    Reader reader;
    for (const int64_t sent_at : slowing) {
        reader.await(sent_at);
        ASSERT_LE(reader.stats.period_ns, uint64_t{250 * kMs});
    }
}

TEST(Predictor, GivesUpOnAStreamThatStopsOrNeverPauses)
{
    Reader stopped;
    stopped.read(on_a_clock(kMs, 100));
    EXPECT_FALSE(stopped.await(kStart + 100 * kSecond));
    EXPECT_EQ(stopped.windows, 3);

    Reader busy;
    busy.read(on_a_clock(kMs, 100));
    busy.read(on_a_clock(10 * kMicrosecond, 100, 0, kStart + 100 * kMs));
    EXPECT_FALSE(busy.predictor.periodic());
    EXPECT_EQ(busy.stats.period_ns, 0U);
}

TEST(Predictor, HardlyPollsForRandomTraffic)
{
    for (const int64_t mean : {kMs, 10 * kMs, 33 * kMs}) {
        Reader reader;
        reader.read(at_random(mean, 20'000));
        EXPECT_LT(reader.share_of_a_core(), 0.0002) << mean;
    }
}

TEST(Predictor, TakesNoHarmFromAnyTimeThatAPeerClaims)
{
    std::mt19937_64 random(seed());
    Reader reader;
    for (const int64_t now : on_a_clock(kMs, 1000)) {
        const int64_t claims[] = {INT64_MIN, -1, 0, INT64_MAX, static_cast<int64_t>(random())};
        reader.predictor.observe_asleep(now, claims[random() % std::size(claims)]);
    }
    EXPECT_EQ(reader.stats.period_ns, uint64_t{kMs});
}

TEST(Budget, BoundsThePollingForAClockThatIsTooLooseToFollow)
{
    for (const int64_t period : {kMs / 2, kMs, 33 * kMs}) {
        Reader reader;
        reader.read(on_a_clock(period, 5000, period / 16));
        EXPECT_GT(reader.share_of_a_core(), 0.02) << period;
        EXPECT_LT(reader.share_of_a_core(), period < kMs ? 0.065 : 0.032) << period;
    }
}

} // namespace
} // namespace hdc::test
