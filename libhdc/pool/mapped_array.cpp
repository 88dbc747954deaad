// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "pool/mapped_array.hpp"

#include <fcntl.h>

namespace hdc::pool {

Result<> MappedArray::grow(uint32_t count) const
{
    const std::lock_guard lock(mutex_);
    const uint32_t wanted = std::min(std::bit_ceil(std::max(count, least_)), count_);
    if (wanted <= mapped())
        return {};
    const uint32_t top = tier_of(wanted - 1);
    mappings_[top] = HDC_TRY(Mapping::create_sparse(file_.get(), offset_,
                                                    round_up(wanted * element_size_, page_size())));
    for (uint32_t tier = top; tier > 0 && !start(tier); tier--)
        starts_[tier] = mappings_[top].data();
    // The detector takes a new mapping for a write to all of it.
    race_detector::synchronize();
    mapped_.store(wanted, std::memory_order_release);
    return {};
}

// MADV_REMOVE would refuse a locked mapping.
bool MappedArray::decommit(uint32_t first, uint32_t count) const
{
    const NoCancel no_cancel;
    return fallocate(file_.get(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
                     static_cast<off_t>(offset_ + first * element_size_),
                     static_cast<off_t>(count * element_size_)) == 0;
}

} // namespace hdc::pool
