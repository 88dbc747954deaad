// SPDX-License-Identifier: GPL-2.0 OR MIT
#pragma once

#include "base/cpu.hpp"
#include "base/membarrier.hpp"
#include "link/link.hpp"

// The handshake that lets one end sleep without missing the other's progress.
//
// The sleeper has a request word and the waker an answer word, with one bit for each bell. A bell
// is armed while the two bits differ: the sleeper flips its bit to arm, and the waker flips its own
// and then rings. The sleeper arms and then looks for progress; the waker makes progress and then
// looks at the request. Each needs a full fence between its two steps. A busy sleeper lets the
// waker drop its fence, and makes up for it with a membarrier when it next arms. The kernel can
// miss the waker's core with that, so the sleeper also looks again once the waker's store must have
// landed.
namespace hdc::doorbell {

constexpr uint32_t bit(Bell bell)
{
    return 1U << static_cast<int>(bell);
}

constexpr uint32_t kBells = bit(Bell::descriptor) | bit(Bell::room);
constexpr uint32_t kUnfenced = 1 << 2; // request: drop the fence; answer: a membarrier reaches me
constexpr uint32_t kClosed = 1 << 3;   // request: this end has closed
constexpr uint32_t kKnownBits = kBells | kUnfenced | kClosed;

// For a bell that is not armed while both words are zero.
inline bool armed(Bell bell, const std::atomic<uint32_t> &request,
                  const std::atomic<uint32_t> &answer)
{
    return (request.load() ^ answer.load()) & bit(bell);
}

class Waker {
public:
    // `prearmed` are the bells that are armed while both words are zero.
    Waker(const std::atomic<uint32_t> &request, std::atomic<uint32_t> &answer, uint32_t prearmed)
        : request_(request), quiet_(prearmed | kUnfenced), answer_(answer)
    {
    }

    // Zero if the sleeper wants nothing, not even a fence.
    [[gnu::always_inline]] uint32_t attention() const
    {
        compiler_fence();
        return request_.load(std::memory_order_relaxed) ^ quiet_;
    }

    // Call after progress, unless attention() is then zero. Returns the bells to ring.
    uint32_t answer()
    {
        uint32_t wanted = attention();
        if (wanted & kUnfenced) {
            full_fence();
            wanted = attention();
            if (++fences_ == kFencesBeforeOffer && membarrier::available())
                flip(kUnfenced);
        }
        const uint32_t bells = wanted & kBells;
        if (bells) {
            quiet_ ^= bells;
            flip(bells);
        }
        return bells;
    }

private:
    // A short session never asks about membarrier.
    static constexpr uint64_t kFencesBeforeOffer = 64;

    // The system call that rings comes after this store; see Sleeper::arm().
    void flip(uint32_t bits) { answer_.store(answered_ ^= bits, std::memory_order_seq_cst); }

    const std::atomic<uint32_t> &request_;
    uint32_t quiet_;
    uint32_t answered_ = 0;
    std::atomic<uint32_t> &answer_;
    uint64_t fences_ = 0;
};

class Sleeper {
public:
    Sleeper(std::atomic<uint32_t> &request, const std::atomic<uint32_t> &answer, uint32_t prearmed)
        : request_(request), answer_(answer), prearmed_(prearmed)
    {
    }

    // Take the link's mark first and look for progress afterwards. Then any progress that the look
    // misses leads to a ring after the mark. `messages` counts this direction's work so far.
    // Returns the moment at which to look again even without a ring, or kNever.
    int64_t arm(Bell bell, uint64_t messages)
    {
        const bool was_unfenced = requested_ & kUnfenced;
        const uint32_t armed = requested_ ^ answer_.load(std::memory_order_acquire) ^ prearmed_;
        publish((requested_ ^ (~armed & bit(bell))) & ~kUnfenced);
        full_fence();
        if (was_unfenced) {
            membarrier::across_processes();
            recheck_at_ = now_ns() + kLongestStoreDelay;
        } else if (recheck_at_ != kNever && now_ns() >= recheck_at_) {
            recheck_at_ = kNever;
        }
        messages_when_armed_ = messages;
        return recheck_at_;
    }

    void note_progress(uint64_t messages)
    {
        if (!(requested_ & kUnfenced) && messages - messages_when_armed_ >= kBusyMessages &&
            (answer_.load(std::memory_order_relaxed) & kUnfenced) && membarrier::available())
            publish(requested_ | kUnfenced);
    }

    // Pairs with the acquire load in Channel::state(): all earlier messages are visible by then.
    void close() { publish(requested_ | kClosed); }

private:
    // So many fences cost several times what the membarrier does.
    static constexpr uint64_t kBusyMessages = 1024;

    // A store buffer drains in microseconds, and at the latest with the next timer tick.
    static constexpr int64_t kLongestStoreDelay = 20 * kMillisecond;

    void publish(uint32_t request)
    {
        if (std::exchange(requested_, request) != request)
            request_.store(request, std::memory_order_release);
    }

    std::atomic<uint32_t> &request_;
    const std::atomic<uint32_t> &answer_;
    uint32_t prearmed_;
    uint32_t requested_ = 0;
    uint64_t messages_when_armed_ = 0;
    int64_t recheck_at_ = kNever;
};

} // namespace hdc::doorbell
