// SPDX-License-Identifier: GPL-2.0 OR MIT
#pragma once

#include "base/fd.hpp"
#include "base/mapping.hpp"
#include "base/mutex.hpp"
#include "base/relaxed.hpp"

#include <bit>

namespace hdc::pool {

// An array in a group's segment, of which a member maps only a prefix. The prefix grows by
// doubling. Each earlier mapping stays, since callers hold pointers into it, and goes on serving
// the elements that it served: those of tier t, which lie below 2^t, keep one address. Any thread
// may call it.
class MappedArray {
public:
    // `least`, which is 2 or more, is the size of the first mapping.
    MappedArray(const Fd &file, uint64_t offset, size_t element_size, uint32_t count,
                uint32_t least)
        : file_(file), offset_(offset), element_size_(element_size), count_(count), least_(least)
    {
    }

    // A run of elements is reached through the tier of its last.
    static uint32_t tier_of(uint32_t element) { return std::bit_width(element | 1); }

    // Where the array starts for that tier, which must be mapped.
    template <class T = std::byte>
    T *start(uint32_t tier) const
    {
        return reinterpret_cast<T *>(static_cast<std::byte *>(starts_[tier]));
    }

    // How many elements are mapped. Pairs with the store in grow().
    uint32_t mapped() const { return mapped_.load(std::memory_order_acquire); }

    // Maps at least the first `count`, or all there are. It fails with ENOMEM, and never throws.
    Result<> map(uint32_t count) const { return count <= mapped() ? Result<>() : grow(count); }

    // Gives the memory of whole pages back to the kernel. False if that cannot punch holes.
    bool decommit(uint32_t first, uint32_t count) const;

private:
    static constexpr size_t kTiers = 33;

    Result<> grow(uint32_t count) const;

    mutable std::atomic<uint32_t> mapped_ = 0;
    mutable Relaxed<std::byte *> starts_[kTiers]{};
    const Fd &file_;
    const uint64_t offset_;
    const size_t element_size_;
    const uint32_t count_;
    const uint32_t least_;
    mutable Mutex mutex_; // for growing
    mutable Mapping mappings_[kTiers];
};

} // namespace hdc::pool
