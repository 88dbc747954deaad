// SPDX-License-Identifier: GPL-2.0 OR MIT
#pragma once

#include "base/biased_lock.hpp"
#include "session/channel.hpp"
#include "trace/stopwatch.hpp"
#include "wait/pacer.hpp"
#include "wait/spinner.hpp"

#include <optional>

namespace hdc {

// What sending and receiving have in common: a lock, counters, one doorbell to sleep on, another to
// answer, and the way from "not now" through spinning to sleep.
class Direction {
public:
    using Lock = BiasedLock<LockLevel::inner>::Lock;

protected:
    using FastGuard = BiasedLock<LockLevel::inner>::FastGuard;

    Direction(Channel &channel, hdc_direction_stats &stats, doorbell::Waker waker,
              doorbell::Sleeper sleeper)
        : waker_(waker), stats_(stats),
          one_line_limit_(std::min(ring::kOneLinePayload, channel.settings.max_message_size)),
          channel_(channel), sleeper_(sleeper), spinner_(channel.settings.wait_policy)
    {
    }

    // A word whose change may end a wait.
    struct Watched {
        const std::atomic<uint64_t> *word;
        uint64_t seen;
        int64_t hold_off_ns;
        // Lines that will be read after the change. Fetching them along with it saves a miss.
        const void *expected[3] = {word, word, word};

        [[gnu::always_inline]] bool changed() const
        {
#pragma GCC unroll 3
            for (const void *line : expected)
                __builtin_prefetch(line);
            return word->load(std::memory_order_relaxed) != seen;
        }
    };

    // Calls `attempt` under the lock until it returns true or fails, and waits in between without
    // the lock. `self` is the derived class, whose hooks all run under the lock:
    //   bool give_up()            before a call fails for lack of time; false to try once more
    //   Watched watch()           what to spin on; a null word to try again at once
    //   optional<uint32_t> arm()  the mark to sleep on; none to try again at once
    //   sleep(mark, deadline)     runs without the lock
    // When a spin has seen a change, `fast_path` gets the first try, without the lock.
    template <class Self, class Timer, class Attempt, class FastPath = std::false_type>
    [[gnu::always_inline]] Result<> retry(Self &self, Deadline &deadline, Timer &stopwatch,
                                          Attempt attempt, FastPath fast_path = {});

    // Call after progress that the peer may be waiting for.
    [[gnu::always_inline]] void wake_peer()
    {
        if (waker_.attention()) [[unlikely]]
            answer_peer();
    }

    [[gnu::always_inline]] void count_message(size_t size)
    {
        hdc_direction_stats &stats = stats_;
        count(stats.messages);
        count(stats.bytes, size);
    }

    uint64_t messages() const { return read_counter(stats_.messages); }

    // Asks the kernel about a peer that has shown no progress for a while.
    void probe_if_idle(uint64_t progress);

    template <class Timer>
    void report(const Timer &stopwatch, size_t size, uint64_t one_way_ns = 0)
    {
        if constexpr (Timer::kRunning) {
            record(stopwatch.timing(), stopwatch.slow());
            stopwatch.report({channel_.info.id, channel_.info.name, size, one_way_ns});
        }
    }

    BiasedLock<LockLevel::inner> lock_;
    doorbell::Waker waker_;
    hdc_direction_stats &stats_;
    const size_t one_line_limit_;
    Channel &channel_;
    doorbell::Sleeper sleeper_;
    Spinner spinner_;

private:
    void answer_peer();
    void record(const hdc_timing &timing, bool slow);
    [[gnu::cold]] Failure counted(const Error &error);

    int64_t probed_at_ = now_ns(CLOCK_MONOTONIC_COARSE);
    uint64_t progress_when_probed_ = 0;
};

template <class Self, class Timer, class Attempt, class FastPath>
inline Result<> Direction::retry(Self &self, Deadline &deadline, Timer &stopwatch, Attempt attempt,
                                 FastPath fast_path)
{
    HDC_TRY(channel_.origin.check());
    bool stalled = false;
    bool spinning = false;
    for (Result<> slept;;) {
        Watched watched{};
        std::optional<uint32_t> mark;
        {
            const Lock lock(lock_);
            const Result<bool> done = attempt();
            if (!done) [[unlikely]]
                return counted(done.error());
            if (*done) [[likely]]
                return {};
            if (!slept)
                return counted(slept.error());
            const bool first = !std::exchange(stalled, true);
            if (first) {
                count(stats_.stalls);
                spinning = !deadline.immediate() && spinner_.worth_trying();
            }
            if (first ? deadline.immediate() : deadline.passed()) {
                if (self.give_up())
                    return counted(deadline.expired(Self::kStalled).error());
                continue;
            }
            if (spinning && !first && spinner_.never_sleeps())
                probe_if_idle(messages());
            if (spinning)
                watched = self.watch();
            else
                mark = self.arm();
            count(stats_.sleeps, mark.has_value());
        }
        stopwatch.lap(Self::kLookingPhase);
        const bool same_cpu = channel_.shares_cpu_with_peer();
        if (watched.word) {
            if (watched.hold_off_ns && !same_cpu)
                relax_for(watched.hold_off_ns);
            const auto changed = [&] { return watched.changed(); };
            const bool seen = spinner_.spin(changed, same_cpu, deadline);
            if (!Timer::kRunning && seen && fast_path()) [[likely]]
                return {};
            spinning = seen || spinner_.never_sleeps();
        } else if (mark) {
            const int64_t start = rough_ns();
            slept = self.sleep(*mark, deadline);
            spinner_.note_sleep(rough_ns() - start);
        }
        stopwatch.lap(Self::kWaitingPhase);
    }
}

} // namespace hdc
