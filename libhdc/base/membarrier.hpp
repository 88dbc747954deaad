// SPDX-License-Identifier: GPL-2.0 OR MIT
#pragma once

// One rare system call on the slow side stands in for a fence per message on the fast side.
namespace hdc::membarrier {

// Whether this process may issue both barriers and is reached by those of others. False where the
// kernel refuses or HDC_MEMBARRIER is off. The first call can take milliseconds if the library was
// loaded into a process that already had threads.
bool available();

// Returns once every running thread of this process has passed a full fence.
void across_threads();

// The same for every process for which available() is true, except that the kernel can skip a core
// on which one ran before it registered. So callers must look again later.
void across_processes();

} // namespace hdc::membarrier
