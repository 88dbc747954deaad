// SPDX-License-Identifier: GPL-2.0 OR MIT
#pragma once

#include "ring/record.hpp"

namespace hdc::ring {

// The place of one record, from reserve() to post().
struct Reservation {
    std::byte *start;
    uint64_t position;

    std::byte *payload() const { return start + kStampSize; }
};

// The writing side of a ring, for one thread at a time. It never reads the ring's memory.
class Writer {
public:
    static constexpr uint64_t kWhollyBacked = UINT64_MAX;

    // `memory` is zeroed. The writer touches no position from `backed_until` on.
    Writer(std::byte *memory, uint64_t backed_until) : memory_(memory)
    {
        set_backed_until(backed_until);
    }

    uint64_t head() const { return head_; }
    uint64_t credit() const { return credit_; }

    bool fits(size_t payload) const { return head_ + record_size(payload) <= limit_; }

    // Records are read in the order reserved. The record must fit.
    [[gnu::always_inline]] Reservation reserve(size_t payload)
    {
        if (payload <= kOneLinePayload)
            return advance(kCacheLine, scrub_until_);
        const size_t bytes = record_size(payload);
        if (bytes != series_.bytes || head_ != series_.end) [[unlikely]]
            series_ = {.bytes = bytes, .repeats_from = end_of_lap(head_) + kSize};
        series_.end = head_ + bytes;
        scrub_until_ = series_.end + kSize;
        return advance(bytes, series_.repeats_from);
    }

    // Pairs with the acquire load in Reader::stamp().
    [[gnu::always_inline]] static void post(Reservation slot, Kind kind, size_t size,
                                            int64_t now_ns = 0)
    {
        stamp_at(slot.start)
            .store(make_stamp(slot.position, kind, size, now_ns), std::memory_order_release);
    }

    // Takes over from a copy that has only reserved one-line records.
    void catch_up_with(const Writer &copy) { head_ = copy.head_; }

    // Takes the position up to which the reader has finished. False if no reader could be there.
    [[nodiscard]] bool take_credit(uint64_t credit)
    {
        if (credit < credit_ || credit > head_ || credit % kCacheLine != 0)
            return false;
        credit_ = credit;
        update_limit();
        return true;
    }

    // Whether the record will fit once the ring is backed and, if need be, wrapped.
    bool has_credit_for(size_t payload) const { return end_of_next(payload) <= free_until(); }

    // The position up to which the ring must be backed for this record.
    uint64_t backing_needed(size_t payload) const { return end_of_next(payload) + kCacheLine; }

    uint64_t backed_until() const { return backed_until_; }

    void set_backed_until(uint64_t position)
    {
        backed_until_ = position;
        update_limit();
    }

    // Starts the next lap if the record, which must be backed, would cross the end of this one.
    // Says whether it now fits.
    bool wrap_for(size_t payload)
    {
        const uint64_t lap_end = end_of_lap(head_);
        if (head_ + record_size(payload) > lap_end && lap_end <= free_until()) {
            if (head_ == series_.end && record_size(payload) == series_.bytes)
                series_.end = lap_end;
            // The lines that are skipped keep what an older lap left there.
            scrub_until_ = lap_end + kSize;
            post(advance(lap_end - head_, 0), Kind::padding, 0);
        }
        update_limit();
        return fits(payload);
    }

private:
    // Long records of one size with nothing between them. Once they have filled a lap, each starts
    // where one did in the lap before, and so finds a stamp there.
    struct Series {
        size_t bytes = 0;
        uint64_t end = 0;
        uint64_t repeats_from = 0;
    };

    static std::atomic_ref<uint64_t> stamp_at(std::byte *start)
    {
        return std::atomic_ref(*reinterpret_cast<uint64_t *>(start));
    }

    std::byte *address(uint64_t position) const { return memory_ + position % kSize; }

    [[gnu::always_inline]] Reservation advance(size_t bytes, uint64_t scrub_until)
    {
        const Reservation slot{address(head_), head_};
        const uint64_t next = slot.position + bytes;
        head_ = next;
        prefetch_for_writing(slot.start + kPrefetchDistance);
        // Old payload may lie where the reader will look next.
        if (next < scrub_until) [[unlikely]]
            stamp_at(address(next)).store(0, std::memory_order_relaxed);
        return slot;
    }

    uint64_t end_of_next(size_t payload) const
    {
        const uint64_t lap_end = end_of_lap(head_);
        const size_t bytes = record_size(payload);
        return (head_ + bytes > lap_end ? lap_end : head_) + bytes;
    }

    // The slack keeps both the scrubbing and the prefetch off lines that are still unread.
    uint64_t free_until() const { return credit_ + kSize - kPrefetchDistance - kCacheLine; }

    void update_limit()
    {
        limit_ = std::min({free_until(), backed_until_ - kCacheLine, end_of_lap(head_)});
    }

    std::byte *memory_;
    uint64_t head_ = 0;
    uint64_t limit_ = 0;
    uint64_t scrub_until_ = 0; // a lap after the last long record
    uint64_t credit_ = 0;
    uint64_t backed_until_ = 0;
    Series series_;
};

} // namespace hdc::ring
