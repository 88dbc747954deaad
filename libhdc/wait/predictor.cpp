// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "wait/predictor.hpp"

#include <cstdlib>

namespace hdc {
namespace {

// Messages that are closer together than this belong to one burst.
constexpr int64_t kShortestPeriod = 200 * kMicrosecond;
constexpr int64_t kLongestPeriod = 250 * kMillisecond;

// Each message on the clock adds one to the confidence. More is needed of a loose clock, and after
// the many false starts that random traffic makes.
constexpr int kLeastConfidence = 2;
constexpr int kConfidenceInLooseClock = 5;
constexpr int kMostConfidence = 8;
constexpr int kFalseStartsPerStep = 8;
constexpr int kMostFalseStarts = 3 * kFalseStartsPerStep;

constexpr int kSamplesAveraged = 16;

// The share of an error by which the clock is moved, in 32nds.
constexpr int kLeastGain = 4;
constexpr int kFirstGain = 20;
constexpr int kFullGain = 32;

// After so many ticks without a message, the stream has stopped.
constexpr int kMostEmptyTicks = 3;

constexpr int64_t kTypicalWakeUp = 20 * kMicrosecond;
constexpr int64_t kShortestBurst = 500;
constexpr int64_t kMarginAfterBurst = 4 * kMicrosecond;
constexpr int64_t kLongestGapPolled = 60 * kMicrosecond;

// The most polling ahead of a tick that the waiter's budget can pay for every time.
int64_t widest_margin(int64_t period)
{
    return std::max(period / 33, std::min(30 * kMicrosecond, period / 14));
}

// Senders are more often late than early, and polling past the tick costs only when they are. A
// message that is further off than this is an outlier.
int64_t longest_delay(int64_t period)
{
    return 3 * widest_margin(period);
}

// How far `time` lies from the nearest tick of a clock that ticked at `tick`.
int64_t phase_error(int64_t time, int64_t tick, int64_t period)
{
    return (time - tick + period / 2) % period - period / 2;
}

void add(uint64_t &counter, uint64_t amount)
{
    __atomic_fetch_add(&counter, amount, __ATOMIC_RELAXED);
}

} // namespace

// The sender's word may be stale, false, or from another time namespace.
void Predictor::observe_asleep(int64_t now, int64_t rung_at)
{
    const bool plausible = rung_at > last_message_ + kShortestBurst && rung_at <= now;
    observe(plausible ? rung_at : now - kTypicalWakeUp, false);
}

void Predictor::count_polling(int64_t spent_ns)
{
    add(stats_.spent_ns, spent_ns);
}

void Predictor::observe(int64_t sent_at, bool awake)
{
    const int64_t gap = sent_at - last_message_;
    if (gap <= 0)
        return;
    last_message_ = sent_at;
    const int64_t length = sent_at - burst_start_;
    if (gap < kShortestPeriod || length < period_ / 16) {
        burst_length_ = std::max<int64_t>(burst_length_, length);
        longest_gap_ = std::max<int64_t>(longest_gap_, gap);
        if (length > period_ / 2)
            set_confidence(0);
        return;
    }
    if (expected_)
        add(awake ? stats_.hits : stats_.misses, 1);
    expected_ = false;
    start_burst(sent_at);
}

void Predictor::start_burst(int64_t sent_at)
{
    const int64_t interval = sent_at - burst_start_;
    const int64_t period = period_;
    burst_start_ = sent_at;
    burst_length_ = std::min(burst_length_ * 3 / 4, period / 2);
    longest_gap_ = longest_gap_ * 3 / 4;

    int confidence = 0;
    if (period > 0) {
        const int64_t on_schedule = phase_error(sent_at, ticks_[0], period);
        const int64_t error =
            std::min(on_schedule, phase_error(sent_at, ticks_[1], period),
                     [](int64_t one, int64_t other) { return std::abs(one) < std::abs(other); });
        const int64_t margin = margin_ns(period);
        // A second burst near one tick means faster traffic, not a late tick.
        if (std::abs(error) > longest_delay(period) || interval < period / 4) {
            ticks_[0] = sent_at - on_schedule;
            confidence = confidence_ - 2;
        } else {
            ticks_[0] = sent_at - error + follow(error, margin);
            // A stream that keeps skipping ticks has a longer period.
            confidence = confidence_ + (interval > period * 3 / 2 ? -1 : 1);
        }
        ticks_[1] = std::abs(error) > margin ? sent_at : int64_t{ticks_[0]};
    }
    if (confidence <= 0) {
        period_ = interval > 0 && interval <= kLongestPeriod ? interval : 0;
        jitter_ = widest_margin(period_) / 3;
        false_starts_ = std::min(false_starts_ + 1, kMostFalseStarts);
        samples_ = 1;
        gain_ = kFirstGain;
        ticks_[0] = ticks_[1] = sent_at;
    }
    set_confidence(std::clamp(confidence, 0, kMostConfidence));
}

// Learns from an error, and returns how far it moves the clock. Errors that keep their sign mean a
// clock that wanders and must be followed closely; those that alternate are noise.
int64_t Predictor::follow(int64_t error, int64_t margin)
{
    const bool same_sign = (error > 0) == was_late_;
    was_late_ = error > 0;
    const int gain = std::clamp(gain_ + (same_sign ? 1 : -1), kLeastGain, kFullGain);
    gain_ = gain;
    const int samples = std::min(samples_ + 1, kSamplesAveraged);
    samples_ = samples;
    jitter_ = jitter_ + (std::abs(error) - jitter_) / samples;
    const int64_t step = std::min(std::max(error, -margin), margin) * gain / kFullGain;
    period_ = std::min(period_ + step * gain / kFullGain / samples, kLongestPeriod);
    return step;
}

void Predictor::set_confidence(int confidence)
{
    confidence_ = confidence;
    if (confidence == kMostConfidence)
        false_starts_ = 0;
    const bool loose = jitter_ > widest_margin(period_) / 2;
    periodic_ = confidence >= (loose ? kConfidenceInLooseClock : kLeastConfidence) +
                                  false_starts_ / kFalseStartsPerStep;
    __atomic_store_n(&stats_.period_ns, periodic_ ? int64_t{period_} : 0, __ATOMIC_RELAXED);
}

int64_t Predictor::margin_ns(int64_t period) const
{
    return std::min(2 * jitter_ + std::max(period / 200, 4 * kMicrosecond), widest_margin(period));
}

Window Predictor::next_window(int64_t now)
{
    Window next;
    const int64_t period = period_;
    if (!periodic() || period <= 0)
        return next;
    // A burst is polled through if its messages are close together, or all of it is short.
    const int64_t length = burst_length_;
    const int64_t burst_ends = burst_start_ + length + length / 4 + kMarginAfterBurst;
    const bool affordable = longest_gap_ <= kLongestGapPolled || length <= widest_margin(period);
    if (length >= kShortestBurst && affordable && now < burst_ends)
        return {now, burst_ends, period, true};

    const int64_t margin = margin_ns(period);
    const int64_t late = std::min(6 * margin, longest_delay(period));
    for (const int64_t tick : ticks_) {
        for (int count = 1; count <= std::min(confidence_ - 1, kMostEmptyTicks); count++) {
            const int64_t due = tick + count * period;
            if (now < due + late && due - margin < next.opens)
                next = {due - margin, due + late, period, false};
        }
    }
    return next;
}

} // namespace hdc
