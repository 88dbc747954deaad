// SPDX-License-Identifier: GPL-2.0 OR MIT
#pragma once

#include <cstdint>
#include <hdc/queue.h>

namespace hdc::pool {

using BufferIndex = uint32_t;
using MemberId = uint32_t;

constexpr BufferIndex kNoBuffer = UINT32_MAX;

// Who owns a buffer. Each change of owner is one write of this word, so after a member dies the
// others can tell which buffers it had.
class State {
public:
    // The comment on each kind says what detail() holds.
    enum Kind : uint32_t {
        absent,       // nothing: no buffer has this index now
        free,         // its size class
        held,         // a member; ids from HDC_MAX_MEMBERS up are for the layer above
        queued,       // a queue and a position; its sender owns it until that slot has its index
        linked,       // the head of its chain
        free_pending, // nothing: it was freed, but references to its data remain
        reserved,     // the member that is creating or destroying its span
        counting, // the member that is adding this reference to its target's count, or removing it
    };

    // Marks a `counting` whose member died, so that it is unknown whether the count includes it.
    static constexpr uint32_t kInDoubt = 1 << 16;

    State() = default;

    constexpr State(uint32_t generation, Kind kind, uint32_t detail)
        : word_(uint64_t{generation} << 32 | kind << kDetailBits | detail)
    {
    }

    uint32_t generation() const { return word_ >> 32; }
    Kind kind() const { return static_cast<Kind>(low() >> kDetailBits); }
    uint32_t detail() const { return low() & ((1 << kDetailBits) - 1); }
    bool is(Kind kind, uint32_t detail) const { return low() == State(0, kind, detail).low(); }

    State as(Kind kind, uint32_t detail = 0) const { return {generation(), kind, detail}; }

    // Makes every earlier handle stale.
    State next_generation(Kind kind, uint32_t detail) const
    {
        return {generation() + 1, kind, detail};
    }

    bool operator==(const State &) const = default;

private:
    static constexpr uint32_t kDetailBits = 29;

    uint32_t low() const { return static_cast<uint32_t>(word_); }

    uint64_t word_;
};

// A handle is a generation and an index, with one bit set so that it is never 0.
constexpr uint32_t kHandleMark = 1U << 31;

inline hdc_handle handle_of(BufferIndex index, State state)
{
    return uint64_t{state.generation()} << 32 | (index ^ kHandleMark);
}

inline BufferIndex index_of(hdc_handle handle)
{
    return static_cast<uint32_t>(handle) ^ kHandleMark;
}

inline State held_by(uint32_t holder, hdc_handle handle)
{
    return {static_cast<uint32_t>(handle >> 32), State::held, holder};
}

} // namespace hdc::pool
