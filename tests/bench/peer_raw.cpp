// SPDX-License-Identifier: GPL-2.0 OR MIT
// The raw limit: a bare ring of stamped slots, with no fence, no check and no sleep. A message of
// more than 64 KiB is copied in and out in pieces of that size.
#include "bench/peers.hpp"
#include "bench/workloads.hpp"

#include <atomic>
#include <bit>

namespace bench {
namespace {

constexpr size_t kLine = 64;
constexpr size_t kStamp = sizeof(uint64_t);
constexpr size_t kPiece = 64 * kKiB;
constexpr size_t kCreditRoom = 4 * kKiB;

class RawRing {
public:
    RawRing(const Meeting &meeting, size_t size, size_t ring_bytes, int backoff)
        : offset_(size <= kLine - kStamp ? kStamp : kLine),
          slot_bytes_((offset_ + std::min(size, kPiece) + kLine - 1) / kLine * kLine),
          mask_(std::bit_floor(std::max<size_t>(ring_bytes / (slot_bytes_ - offset_), 4)) - 1),
          backoff_(backoff)
    {
        auto *shared = static_cast<std::byte *>(meeting.shared);
        out_ = shared + (meeting.leader ? 0 : Meeting::kSharedSize / 2) + kCreditRoom;
        in_ = shared + (meeting.leader ? Meeting::kSharedSize / 2 : 0) + kCreditRoom;
    }

    void send(const void *data, size_t size)
    {
        for (size_t at = 0; at < size; at += kPiece) {
            while (sent_ - credit_ > mask_)
                credit_ = word(out_ - kCreditRoom).load(std::memory_order_acquire);
            std::byte *slot = out_ + (sent_ & mask_) * slot_bytes_;
            std::memcpy(slot + offset_, static_cast<const std::byte *>(data) + at,
                        std::min(size - at, kPiece));
            word(slot).store(++sent_, std::memory_order_release);
        }
    }

    void recv(void *buffer, size_t size)
    {
        for (size_t at = 0; at < size; at += kPiece) {
            std::byte *slot = in_ + (received_ & mask_) * slot_bytes_;
            received_++;
            while (word(slot).load(std::memory_order_acquire) != received_)
                for (int i = 0; i < backoff_; i++)
                    relax();
            std::memcpy(static_cast<std::byte *>(buffer) + at, slot + offset_,
                        std::min(size - at, kPiece));
            if ((received_ & mask_ / 8) == 0)
                word(in_ - kCreditRoom).store(received_, std::memory_order_release);
        }
    }

private:
    static std::atomic_ref<uint64_t> word(std::byte *at)
    {
        return std::atomic_ref(*reinterpret_cast<uint64_t *>(at));
    }

    static void relax()
    {
#ifdef __x86_64__
        __builtin_ia32_pause();
#else
        asm volatile("isb");
#endif
    }

    size_t offset_;
    size_t slot_bytes_;
    size_t mask_;
    int backoff_;
    std::byte *out_;
    std::byte *in_;
    uint64_t sent_ = 0;
    uint64_t credit_ = 0;
    uint64_t received_ = 0;
};

} // namespace

Contenders raw_limit(Work work, size_t size)
{
    Contenders settings;
    for (const size_t ring_bytes : {256 * kKiB, size < kKiB ? 64 * kKiB : kMiB})
        for (const int backoff : work == Work::latency ? std::vector{0, 1}
                                 : size < kPiece       ? std::vector{1, 32, 128}
                                                       : std::vector{1})
            settings.push_back(
                with_setting(size_name(ring_bytes) + " ring, back-off " + std::to_string(backoff),
                             copying<RawRing>(kRaw, work, size, size, ring_bytes, backoff)));
    return settings;
}

} // namespace bench
