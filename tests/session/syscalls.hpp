// SPDX-License-Identifier: GPL-2.0 OR MIT
#pragma once

#include <cstdint>
#include <functional>
#include <linux/seccomp.h>

namespace hdc::test {

// Gives 0 to let a system call go ahead, or the errno value that it fails with. It must not
// allocate, since the caller may be inside the allocator.
using SyscallJudge = std::function<int(const seccomp_data &)>;

// Runs `body` on a new thread and shows `judge` each of its system calls.
void supervise(const std::function<void()> &body, const SyscallJudge &judge);

// From now on the kernel answers one system call of this thread and its children with `action`.
void filter_syscall(int number, uint32_t action);

} // namespace hdc::test
