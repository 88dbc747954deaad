// SPDX-License-Identifier: GPL-2.0 OR MIT
#pragma once

#include <cstdint>

// How a newcomer is admitted:
//
//   1. It connects and says hello, and a member sends it the Welcome, with the descriptors of
//   WelcomeFd.
//   2. It adds itself to the roster, and shuts down its side of the connection for writing.
//   3. The member sends one byte with the listening socket.
//
// Whoever has that socket keeps the group's name in use, even while the socket is still in flight.
// So only a member gets it, and a process that is stopped on its way in cannot keep a dead group's
// name. A member ignores any bytes from a newcomer.
namespace hdc::membership {

// The first two fields stay the same in every version.
struct Welcome {
    uint32_t magic = 0;
    uint32_t version = 0;
    uint32_t capacity = 0;
    int32_t refusal = 0;
};

// The segment is not first. A session's client that dials a group by mistake closes the first,
// which would drop its process's locks on the segment.
enum WelcomeFd { kRosterIn, kRosterOut, kSegment, kWelcomeFds };

} // namespace hdc::membership
