// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "session/channel.hpp"

namespace hdc {

Failure Channel::failure(int state)
{
    switch (state) {
    case EPIPE:
        return fail_plainly(state, "the peer has closed the session");
    case ECONNRESET:
        return fail_plainly(state, "the peer has died");
    case ESHUTDOWN:
        return fail_plainly(state, "the session has been shut down");
    default:
        return protocol_error("it wrote nonsense to shared memory");
    }
}

// This end's own hang-up can look like the peer's, and then the exchange fails. It pairs with the
// first load in state().
int Channel::note_peers_end(int reason) const
{
    uint32_t known = 0;
    return ending_.compare_exchange_strong(known, reason << kPeersEndShift) ? reason
                                                                            : reason_in(known);
}

bool Channel::end(int reason)
{
    for (uint32_t known = ending_; known >> kPeersEndShift || known == 0;)
        if (ending_.compare_exchange_weak(known, reason))
            return true;
    return false;
}

void Channel::end_receiving()
{
    if (uint32_t known = ending_; !(known & kEndedMask))
        ending_.compare_exchange_strong(known, known | known >> kPeersEndShift);
}

Failure Channel::protocol_error(const char *what)
{
    if (end(EPROTO))
        link->hang_up();
    return fail(EPROTO, "the peer broke the protocol: %s", what);
}

// A waiter that still finds no room arms again, and so sets room_awaited again.
void Channel::announce_room_locally(bool on_main_descriptor)
{
    if (!room_awaited.exchange(false))
        return;
    if (Observer *member = observer.get())
        member->notify();
    room_descriptor.signal();
    if (on_main_descriptor)
        main_descriptor.signal();
}

void Channel::thin_rings()
{
    const std::lock_guard lock(rings_mutex);
    link->thin(link->mark(Bell::descriptor));
}

} // namespace hdc
