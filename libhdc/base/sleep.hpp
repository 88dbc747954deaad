// SPDX-License-Identifier: GPL-2.0 OR MIT
#pragma once

#include "base/deadline.hpp"

#include <atomic>
#include <span>

struct pollfd;

// The system calls that sleep. Those with a deadline are cancellation points unless that is
// immediate, and fail with EINTR after a signal handler.
namespace hdc {

Failure interrupted();

// Each says whether a descriptor has an event.
Result<bool> poll_until(std::span<pollfd> descriptors, Deadline &deadline);
Result<bool> await_readable(int fd, Deadline &deadline);

// Sleeps while `word`, which other processes may map, holds `seen`.
Result<> futex_wait(const std::atomic<uint32_t> &word, uint32_t seen, Deadline &deadline);
void futex_wake_all(const std::atomic<uint32_t> &word);

// syscall() as a cancellation point. The call must have no effect that could then be lost.
long cancellable_syscall(long number, long first, long second, long third, long fourth = 0);

// A short sleep before something is tried again. It is no cancellation point.
void nap(int64_t duration_ns);

} // namespace hdc
