// SPDX-License-Identifier: GPL-2.0 OR MIT
// References to another buffer's data. A reference's state and its target's count cannot change
// atomically, so the reference is in the state `counting` in between. If its member dies then, the
// count is rebuilt from the references that exist.
#include "pool/buffers.hpp"

namespace hdc::pool {
namespace {

constexpr uint64_t kNextVersion = uint64_t{1} << 32;

} // namespace

Result<BufferIndex> Buffers::refer_to(BufferIndex index)
{
    BufferIndex made;
    HDC_TRY(allocator_.take(0, State::counting, made));
    race_detector::synchronize();
    const Header &original = memory_.header(index);
    Header &header = memory_.header(made);
    header.target = original.size_class == kReferenceClass ? BufferIndex{original.target} : index;
    header.size = original.size;
    header.length = original.length;
    header.created_ns = original.created_ns;
    header.data = original.data;
    header.data_tier = original.data_tier;
    header.next = kNoBuffer;
    header.user_lines = original.user_lines;
    std::ranges::copy(valid_user_data(index), user_data_of(made));
    memory_.header(header.target).references += kNextVersion + 1;
    // Pairs with recount(), which sees the new version if it sees this state.
    header.state.store(header.state.load().as(State::held, self_), std::memory_order_release);
    return made;
}

void Buffers::release_shared(Header &header, MemberId holder)
{
    const State state = header.state;
    if (header.size_class != kReferenceClass) {
        header.state.store(state.as(State::free_pending));
        free_if_unreferenced(header);
        return;
    }
    Header &target = memory_.header(header.target);
    // The first store pairs with recount(), and the last with Allocator::try_claim().
    header.state.store(state.as(State::counting, holder), std::memory_order_release);
    target.references += kNextVersion - 1;
    free_if_unreferenced(target);
    header.state.store(state.as(State::free, kReferenceClass), std::memory_order_release);
}

// Safe to call at any time. Pairs with both paths of release_shared(): one writes the state and the
// other the count before these loads, so if they race, at least one sees both writes.
void Buffers::free_if_unreferenced(Header &target)
{
    State state = target.state;
    if (state.kind() == State::free_pending && count_in(target.references) == 0)
        target.state.compare_exchange_strong(state, state.as(State::free, target.size_class));
}

// Rebuilds a count. The result is valid only if no reference was being counted during the scan and
// the count's version did not change.
bool Buffers::recount(BufferIndex target)
{
    // The reference died before it named its target, and what it named earlier is gone.
    if (!memory_.has_header(target))
        return true;
    Header &target_header = memory_.header(target);
    uint64_t before = target_header.references;
    if (!heap_.map_spans())
        return false;
    uint32_t count = 0;
    const bool disturbed = heap_.any_span([&](const Span &span) {
        if (span.use.size_class != kReferenceClass)
            return false;
        for (BufferIndex index = span.begin(); index < span.end(); index++) {
            const Header &header = memory_.header(index);
            const State state = header.state;
            if (header.size_class != kReferenceClass || header.target != target)
                continue;
            // Read `target` before checking the state again. Pairs with Allocator::try_claim().
            load_fence();
            const State::Kind kind = state.kind();
            if (header.state.load() != state ||
                (kind == State::counting && !(state.detail() & State::kInDoubt)))
                return true;
            count += kind == State::held || kind == State::queued || kind == State::linked;
        }
        return false;
    });
    const uint64_t after = before - count_in(before) + kNextVersion + count;
    if (disturbed || !target_header.references.compare_exchange_strong(before, after))
        return false;
    free_if_unreferenced(target_header);
    return true;
}

// A chain may be half linked or half freed, so this trusts only the states, never `next`.
bool Buffers::recover(MemberId dead)
{
    const uint32_t in_doubt = dead | State::kInDoubt;
    heap_.for_each_buffer([&](BufferIndex, Header &header, State state) {
        if (state.is(State::counting, dead))
            header.state.store(state.as(State::counting, in_doubt));
        else if (state.kind() == State::linked &&
                 memory_.state_if_mapped(state.detail()).is(State::held, dead))
            header.state.compare_exchange_strong(state, state.as(State::held, dead));
    });

    bool repaired = true;
    heap_.for_each_buffer([&](BufferIndex index, Header &header, State state) {
        if (state.is(State::held, dead))
            release(index, dead);
        else if (!state.is(State::counting, in_doubt))
            free_if_unreferenced(header);
        else if (recount(header.target))
            header.state.store(state.as(State::free, kReferenceClass));
        else
            repaired = false;
    });
    return repaired;
}

} // namespace hdc::pool
