// SPDX-License-Identifier: GPL-2.0 OR MIT
#pragma once

#include <atomic>
#include <bit>
#include <cstdint>
#include <hdc/queue.h>

namespace hdc::queue {

using QueueId = uint32_t;

// A set of queues in shared memory, with one writer at a time. The summary has a bit for each word
// that may be nonzero, so a writer that dies between its two stores leaves the set correct. The
// release stores pair with the loads in first_from() and has().
class QueueSet {
public:
    static constexpr QueueId kEnd = HDC_MAX_QUEUES;

    class Iterator {
    public:
        Iterator(const QueueSet &set, QueueId id) : set_(set), id_(id) {}

        QueueId operator*() const { return id_; }
        void operator++() { id_ = set_.first_from(id_ + 1); }
        bool operator!=(QueueId end) const { return id_ != end; }

    private:
        const QueueSet &set_;
        QueueId id_;
    };

    // An iteration sees changes to the ids that it has not reached yet.
    Iterator begin() const { return {*this, first_from(0)}; }
    QueueId end() const { return kEnd; }

    bool empty() const { return first_from(0) == kEnd; }
    bool has(QueueId id) const { return words_[id / 64].load() & bit(id); }

    // Its one element, or kEnd.
    QueueId sole() const
    {
        const QueueId first = first_from(0);
        return first_from(first + 1) == kEnd ? first : kEnd;
    }

    QueueId first_from(QueueId id) const
    {
        if (id >= kEnd)
            return kEnd;
        for (uint64_t left = summary_.load() & -bit(id / 64); left; left &= left - 1) {
            const uint32_t word = std::countr_zero(left);
            if (const uint64_t bits = words_[word].load() & (word == id / 64 ? -bit(id) : ~0ULL))
                return word * 64 + std::countr_zero(bits);
        }
        return kEnd;
    }

    void add(QueueId id)
    {
        summary_.store(summary_.load() | bit(id / 64), std::memory_order_release);
        words_[id / 64].store(words_[id / 64].load() | bit(id), std::memory_order_release);
    }

    void remove(QueueId id)
    {
        const uint64_t rest = words_[id / 64].load() & ~bit(id);
        words_[id / 64].store(rest, std::memory_order_release);
        if (!rest)
            summary_.store(summary_.load() & ~bit(id / 64), std::memory_order_release);
    }

    void clear()
    {
        for (const QueueId id : *this)
            remove(id);
    }

private:
    static uint64_t bit(uint32_t number) { return uint64_t{1} << number % 64; }

    std::atomic<uint64_t> summary_;
    std::atomic<uint64_t> words_[HDC_MAX_QUEUES / 64];
};

} // namespace hdc::queue
