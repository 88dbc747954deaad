// SPDX-License-Identifier: GPL-2.0 OR MIT
#pragma once

#include "base/relaxed.hpp"
#include "wait/forecast.hpp"

#include <hdc/stats.h>

namespace hdc {

// Learns the clock of one stream of messages, or of bursts of them, from when they were sent. It is
// a phase-locked loop that passes over outliers, and it reads no clock itself. Threads may share
// one: a lost update only spoils a guess.
class Predictor final : public Forecast {
public:
    explicit Predictor(hdc_anticipation_stats &stats) : stats_(stats) {}

    bool periodic() const override { return periodic_; }
    Window next_window(int64_t now) override;
    void expect() override { expected_ = true; }
    void count_polling(int64_t spent_ns) override;

    // A message has ended a wait. A reader that was asleep hears of it late, so the time at which
    // the sender says it rang counts instead, if that is plausible.
    void observe_awake(int64_t now) { observe(now, true); }
    void observe_asleep(int64_t now, int64_t rung_at);

private:
    void observe(int64_t sent_at, bool awake);
    void start_burst(int64_t sent_at);
    int64_t follow(int64_t error, int64_t margin);
    void set_confidence(int confidence);
    int64_t margin_ns(int64_t period) const;

    hdc_anticipation_stats &stats_;
    Relaxed<bool> periodic_{false};
    Relaxed<int> confidence_{0};
    Relaxed<int> false_starts_{0}; // since it was last sure
    Relaxed<int> samples_{0};
    Relaxed<int> gain_{0};
    Relaxed<bool> was_late_{false};
    Relaxed<bool> expected_{false};
    Relaxed<int64_t> period_{0};
    Relaxed<int64_t> jitter_{0}; // the mean size of an error
    Relaxed<int64_t> burst_length_{0};
    Relaxed<int64_t> longest_gap_{0}; // within a burst
    Relaxed<int64_t> burst_start_{0};
    Relaxed<int64_t> last_message_{0};

    // Two guesses at the clock's latest tick, which differ after an outlier. A sender on a fixed
    // schedule returns to the first; one that sleeps between messages goes on from the second.
    Relaxed<int64_t> ticks_[2]{};
};

} // namespace hdc
