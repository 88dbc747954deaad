// SPDX-License-Identifier: GPL-2.0 OR MIT
#pragma once

#include <cstdint>
#include <hdc/queue.h>

namespace hdc::pool {

using BufferIndex = uint32_t;
using MemberId = uint32_t;

constexpr BufferIndex kNoBuffer = UINT32_MAX;

// Who has a buffer. Every change of hands is one write of this word, so whenever a member dies the
// survivors can read off what was its.
class State {
public:
    // After each kind, what its detail is.
    enum Kind : uint32_t {
        absent, // no buffer is here now
        free,   // its size class
        held,   // a member, or route_of(a source)
        queued, // queue_position(); true only if that slot agrees, else its sender still has it
        linked, // the head of its chain
        free_pending, // freed, but there are references to its data
        reserved,     // the member that is building or dismantling its span
        counting, // the member that is adding this reference to its origin's count, or removing it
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
