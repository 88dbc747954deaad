// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "session/peer_extents.hpp"

namespace hdc {

Result<> PeerExtents::map(const BlockNote &note)
{
    if (is_mapped(note))
        return {};
    const size_t size = note.place.size();
    const size_t bulk_size = channel_.link->bulk_size();
    if (note.extent >= kMaxExtents || size == 0 || note.place.offset() + size > bulk_size)
        return channel_.protocol_error("a block lies outside its memory");
    if (extents_.size() <= note.extent)
        extents_.resize(note.extent + 1);
    Extent &extent = extents_[note.extent];
    if (extent.views == 0)
        unmap(extent);
    if (bytes_ + size > bulk_size || !within_share_of_limits(size))
        trim(Trim::everything());
    if (extent.views > 0 || bytes_ + size > bulk_size)
        return channel_.protocol_error("it has reused memory that views still hold");

    Result<Mapping> memory = channel_.link->map_bulk(Side::peer, note.place.offset(), size);
    if (failed_with(memory, EPROTO))
        return channel_.protocol_error("a block lies in memory that it has not committed");
    extent = {.place = note.place, .used_at = kRecently, .memory = HDC_TRY(std::move(memory))};
    bytes_ += size;
    return {};
}

void PeerExtents::unmap(Extent &extent)
{
    bytes_ -= extent.memory.size();
    extent = {};
}

void PeerExtents::trim(const Trim &trim)
{
    for (Extent &extent : extents_)
        if (trim.takes(extent.used_at) && extent.views == 0)
            unmap(extent);
}

} // namespace hdc
