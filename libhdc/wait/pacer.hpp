// SPDX-License-Identifier: GPL-2.0 OR MIT
#pragma once

#include "base/cpu.hpp"

namespace hdc {

// A reader that polls the line being written slows its writer to one cache miss per message. In
// the middle of a one-way stream it does better to look away for a moment when the ring is empty.
// This decides when: never in a conversation, and otherwise only while it has been paying off.
// Without it, a stream of 32 bytes takes 2.5 to 4.4 times as long, and one of 1500 bytes 1.3
// to 1.6.
class Pacer {
public:
    // About the time in which a writer fills a third of the ring with long, or short, messages.
    // With only the first, a stream of 200 bytes between far cores takes 1.25 times as long.
    static constexpr int64_t kShort = 1500;
    static constexpr int64_t kLong = 5000;

    // A writer of short messages that is this many ahead is out of the reader's way, and gets
    // there in about this time.
    static constexpr uint64_t kSafeLead = 256;
    static constexpr int64_t kTimeToLead = 3000;

    // Ask whenever the ring is found empty, with the totals so far. Mostly it gives 0.
    int64_t hold_off_ns(uint64_t received, uint64_t bytes_so_far, uint64_t sent)
    {
        const uint64_t messages = received - std::exchange(received_, received);
        const uint64_t bytes = bytes_so_far - std::exchange(bytes_, bytes_so_far);
        const bool streaming = messages >= kStreamMessages && bytes >= kStreamBytes;
        const int64_t duration =
            messages >= kFastStreamMessages && bytes <= messages * kShortRecord ? kLong : kShort;
        if (std::exchange(sent_, sent) != sent) {
            waits_to_trial_ = trial_interval_;
            return 0;
        }
        if (streaming) {
            waits_to_trial_ = trial_interval_ = kShortestTrialInterval;
            return duration;
        }
        // A reader just behind its writer sees no stream, so it has to try now and then.
        if (--waits_to_trial_ > 0)
            return 0;
        waits_to_trial_ = trial_interval_ = std::min(2 * trial_interval_, kLongestTrialInterval);
        return duration;
    }

    // A reader can also trail its writer so closely that they slow each other, and yet never find
    // the ring empty. Ask at each credit; `pauses` counts this end's sends and waits. Without this,
    // a stream of 32 or 128 bytes takes twice as long.
    bool may_be_trailing(uint64_t received, uint64_t pauses)
    {
        const uint64_t messages = received - std::exchange(received_at_credit_, received);
        return std::exchange(pauses_, pauses) == pauses && messages >= kLeastTrailedPerCredit;
    }

private:
    // Of longer messages, a full ring would not hold much more than a safe lead.
    static constexpr uint64_t kLeastTrailedPerCredit = 32;
    static constexpr uint64_t kFastStreamMessages = 128;
    static constexpr uint64_t kShortRecord = 4 * kCacheLine;
    static constexpr uint64_t kStreamMessages = 3;
    static constexpr uint64_t kStreamBytes = 16 * kCacheLine;
    static constexpr unsigned kShortestTrialInterval = 8;
    static constexpr unsigned kLongestTrialInterval = 4096;

    uint64_t received_ = 0;
    uint64_t bytes_ = 0;
    uint64_t sent_ = 0;
    uint64_t received_at_credit_ = 0;
    uint64_t pauses_ = 0;
    unsigned trial_interval_ = kShortestTrialInterval;
    unsigned waits_to_trial_ = kShortestTrialInterval;
};

} // namespace hdc
