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

Failure Channel::protocol_error(const char *what)
{
    if (end(EPROTO))
        link->hang_up();
    return fail(EPROTO, "the peer broke the protocol: %s", what);
}

} // namespace hdc
