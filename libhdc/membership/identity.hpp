// SPDX-License-Identifier: GPL-2.0 OR MIT
#pragma once

#include "base/result.hpp"

#include <cstdint>
#include <sys/types.h>

namespace hdc::membership {

// What tells a process from others, in any pid namespace, and from a later one with its pid. Two
// observers may see different parts of it, so compare with matches().
struct Identity {
    uint64_t inode; // of its pidfd, which since Linux 6.9 is never issued twice; else 0
    uint64_t start; // the clock tick in which it started, or if that is hidden, was looked up
    pid_t pid;      // in its own namespace
    bool start_is_seen;

    // False only if the two are known to be different processes.
    bool matches(const Identity &other) const;
};

// Fails with ESRCH if there is no such process.
Result<Identity> identify(pid_t pid);

} // namespace hdc::membership
