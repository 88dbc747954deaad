// SPDX-License-Identifier: GPL-2.0 OR MIT
#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>

namespace hdc {

// Both ends keep a tally of blocks in one word that wraps: their number in the low bits, and their
// bytes above. Only the difference of two tallies has a meaning.
constexpr int kTallyCountBits = 16;

constexpr uint64_t tally_of(size_t bytes)
{
    return uint64_t{bytes} << kTallyCountBits | 1;
}

// Limits how much of one kind of block may lie unread. One thread at a time may call it.
class SendWindow {
public:
    SendWindow(size_t bytes, size_t least_messages, const std::atomic<uint64_t> &peers_tally)
        : bytes_(bytes), least_messages_(least_messages), peers_tally_(peers_tally)
    {
    }

    // These two go by the latest refresh().
    size_t unread_messages() const { return unread_ % (1 << kTallyCountBits); }

    [[gnu::always_inline]] bool admits(size_t size) const
    {
        return (unread_ >> kTallyCountBits) + size <= bytes_for(size) ||
               unread_messages() < least_messages_;
    }

    size_t bytes_for(size_t size) const { return std::max(bytes_, least_messages_ * size); }

    void add(size_t size) { unread_ += tally_of(size); }

    // False if the peer claims what was never sent. Pairs with Receiver::consume().
    [[gnu::always_inline]] bool refresh()
    {
        const uint64_t progress = peers_tally_.load(std::memory_order_acquire) - taken_;
        if (progress > unread_) [[unlikely]]
            return false;
        taken_ += progress;
        unread_ -= progress;
        return true;
    }

private:
    const size_t bytes_;
    const size_t least_messages_;
    const std::atomic<uint64_t> &peers_tally_;
    uint64_t taken_ = 0;
    uint64_t unread_ = 0;
};

} // namespace hdc
