// SPDX-License-Identifier: GPL-2.0 OR MIT
#pragma once

#include "base/deadline.hpp"
#include "trace/probes.hpp"
#include "trace/slow_log.hpp"

namespace hdc::trace {

// Phases<HDC_OP_SEND>::copy and so on.
template <hdc_operation>
struct Phases;

#define HDC_DEFINE_PHASES(NAME, probe, threshold, ...)                                             \
    template <>                                                                                    \
    struct Phases<HDC_OP_##NAME> {                                                                 \
        enum Phase { __VA_ARGS__ };                                                                \
    };
HDC_OPERATIONS(HDC_DEFINE_PHASES)
#undef HDC_DEFINE_PHASES

// Times the phases of one operation.
template <hdc_operation operation>
class Stopwatch : public Phases<operation> {
public:
    using Phase = typename Phases<operation>::Phase;
    static constexpr bool kRunning = true;

    // Charges the time since the last lap to `phase`.
    void lap(Phase phase)
    {
        const int64_t now = now_ns();
        const auto spent = static_cast<uint64_t>(now - std::exchange(last_, now));
        timing_.phase_ns[phase] += spent;
        if constexpr (requires { Phases<operation>::idle; })
            if (phase == Phases<operation>::idle)
                return;
        timing_.total_ns += spent;
    }

    // Charges time that was spent before this watch started.
    void add(Phase phase, uint64_t ns)
    {
        timing_.phase_ns[phase] += ns;
        timing_.total_ns += ns;
    }

    int64_t last_lap_ns() const { return last_; }
    const hdc_timing &timing() const { return timing_; }
    bool slow() const { return timing_.total_ns > threshold_ns(operation); }

    // Fires the probe and logs a slow operation.
    void report(const Subject &subject) const
    {
        fire_probe(operation, subject, timing_);
        if (slow())
            log_slow(operation, subject, timing_);
    }

private:
    int64_t last_ = now_ns();
    hdc_timing timing_{};
};

// Stands in for a Stopwatch while nobody watches, and compiles to nothing.
template <hdc_operation operation>
class NoStopwatch : public Phases<operation> {
public:
    static constexpr bool kRunning = false;

    void lap(typename Phases<operation>::Phase) {}
    int64_t last_lap_ns() const { return 0; }
    void report(const Subject &) const {}
};

// Calls `work` with the kind of stopwatch that the moment asks for.
template <hdc_operation operation, class Work>
[[gnu::always_inline]] inline auto with_stopwatch(Work work)
{
    if (timing_wanted<operation>()) [[unlikely]] {
        Stopwatch<operation> stopwatch;
        return work(stopwatch);
    }
    NoStopwatch<operation> stopwatch;
    return work(stopwatch);
}

} // namespace hdc::trace
