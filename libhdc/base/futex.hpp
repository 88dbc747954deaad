// SPDX-License-Identifier: GPL-2.0 OR MIT
#pragma once

#include "base/deadline.hpp"

#include <atomic>
#include <climits>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

namespace hdc {

// Sleeps while `word`, which other processes may map, holds `seen`. Only a signal is a failure.
inline Result<> futex_wait(const std::atomic<uint32_t> &word, uint32_t seen, int64_t limit_ns)
{
    const timespec limit = to_timespec(limit_ns);
    if (syscall(SYS_futex, &word, FUTEX_WAIT, seen, &limit) < 0 && errno == EINTR)
        return interrupted();
    return {};
}

inline void futex_wake_all(const std::atomic<uint32_t> &word)
{
    syscall(SYS_futex, &word, FUTEX_WAKE, INT_MAX);
}

} // namespace hdc
