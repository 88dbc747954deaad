// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "base/membarrier.hpp"

#include "base/cpu.hpp"
#include "base/environment.hpp"
#include "base/race_detector.hpp"
#include "base/sleep.hpp"

#include <linux/membarrier.h>
#include <sys/syscall.h>
#include <unistd.h>

#ifdef __GLIBC__
#include <sys/single_threaded.h>
#endif

namespace hdc::membarrier {
namespace {

enum class Support { unknown, present, absent };

// A forked child inherits the registration along with this.
std::atomic<Support> support;

bool command(membarrier_cmd which)
{
    return syscall(SYS_membarrier, which, 0, 0) == 0;
}

void barrier(membarrier_cmd which)
{
    if (command(which))
        return;
    // A seccomp filter has come since registration. Stay in the fenced modes from now on, and
    // outwait a timer tick, whose interrupt drains the store buffer of every running thread.
    support.store(Support::absent, std::memory_order_relaxed);
    full_fence();
    nap(20 * kMillisecond);
}

// Registering waits for an RCU grace period unless the process has one thread. Only glibc tells
// whether it has; with another C library, that is still the likely case while libraries load.
[[gnu::constructor]] void register_while_cheap()
{
#ifdef __GLIBC__
    if (!__libc_single_threaded)
        return;
#endif
    available();
}

} // namespace

bool available()
{
    Support known = support.load(std::memory_order_acquire);
    if (known == Support::unknown) {
        // A race detector hears of a mutex, but not of the lock-free modes that this allows.
        const bool registered = !race_detector::needs_hints() &&
                                switch_setting("HDC_MEMBARRIER", true) &&
                                command(MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED) &&
                                command(MEMBARRIER_CMD_REGISTER_GLOBAL_EXPEDITED);
        known = registered ? Support::present : Support::absent;
        support.store(known, std::memory_order_release);
    }
    return known == Support::present;
}

void across_threads()
{
    barrier(MEMBARRIER_CMD_PRIVATE_EXPEDITED);
}

void across_processes()
{
    barrier(MEMBARRIER_CMD_GLOBAL_EXPEDITED);
}

} // namespace hdc::membarrier
