// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "trace/probes.hpp"

#include "base/environment.hpp"

#ifdef HDC_HAVE_SDT
#define _SDT_HAS_SEMAPHORES 1
// Arguments go in registers, since tracers understand few addressing modes.
#define STAP_SDT_ARG_CONSTRAINT r
#include <sys/sdt.h>
#else
#define STAP_PROBE6(...) (void)subject
#endif

#define HDC_DEFINE_SEMAPHORE(NAME, probe, ...)                                                     \
    [[gnu::section(".probes")]] HdcTimingSwitch hdc_##probe##_semaphore;
HDC_OPERATIONS(HDC_DEFINE_SEMAPHORE)

namespace hdc::trace {

void set_timing(bool on)
{
#define HDC_SET_TIMING(NAME, probe, ...)                                                           \
    __atomic_store_n(&hdc_##probe##_semaphore.by.timing, on, __ATOMIC_RELAXED);
    HDC_OPERATIONS(HDC_SET_TIMING)
}

[[gnu::constructor]] static void read_timing_setting()
{
    if (switch_setting("HDC_TIMING", false))
        set_timing(true);
}

void fire_probe(hdc_operation operation, const Subject &subject, const hdc_timing &timing)
{
    // A tracer reads the phases from memory, so no optimizer may drop their stores.
    asm volatile("" : : "m"(timing));
#define HDC_FIRE(NAME, probe, ...)                                                                 \
    if (operation == HDC_OP_##NAME)                                                                \
        STAP_PROBE6(hdc, probe, subject.id, subject.name, subject.size, subject.one_way_ns,        \
                    timing.total_ns, &timing.phase_ns[0]);
    HDC_OPERATIONS(HDC_FIRE)
}

} // namespace hdc::trace
