// SPDX-License-Identifier: GPL-2.0 OR MIT
#pragma once

#include "session/block_note.hpp"
#include "session/channel.hpp"
#include "session/trim.hpp"

#include <vector>

namespace hdc {

// The extents of the peer's bulk that this end has mapped. One that no view holds can be unmapped
// at any time, since each note says where its extent is. One thread at a time may call it.
class PeerExtents {
public:
    explicit PeerExtents(Channel &channel) : channel_(channel) {}

    bool empty() const { return bytes_ == 0; }

    // The block's start; null if its extent is not mapped, or does not hold it.
    [[gnu::always_inline]] const std::byte *locate(const BlockNote &note)
    {
        if (!is_mapped(note) || uint64_t{note.offset} + note.size > note.place.size()) [[unlikely]]
            return nullptr;
        extents_[note.extent].used_at = kRecently;
        return extents_[note.extent].memory.data() + note.offset;
    }

    Result<> map(const BlockNote &note);

    void hold(size_t number) { extents_[number].views++; }
    void release(size_t number) { extents_[number].views--; }

    void trim(const Trim &trim);

private:
    struct Extent {
        ExtentPlace place{}; // of no size while it is not mapped
        size_t views = 0;
        int64_t used_at = kAtOnce;
        Mapping memory;
    };

    [[gnu::always_inline]] bool is_mapped(const BlockNote &note) const
    {
        return note.extent < extents_.size() && extents_[note.extent].place == note.place &&
               note.place.size() > 0;
    }

    void unmap(Extent &extent);

    Channel &channel_;
    std::vector<Extent> extents_;
    size_t bytes_ = 0;
};

} // namespace hdc
