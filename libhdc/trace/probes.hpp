// SPDX-License-Identifier: GPL-2.0 OR MIT
#pragma once

#include "trace/phases.h"

#include <atomic>
#include <hdc/stats.h>

// Who wants an operation timed. The two halves are read as one word.
union HdcTimingSwitch {
    struct {
        uint16_t tracers; // the probe's semaphore, which the kernel counts up and down
        uint16_t timing;
    } by;
    uint32_t any;
};

#define HDC_DECLARE_SEMAPHORE(NAME, probe, ...)                                                    \
    extern "C" [[gnu::visibility("hidden")]] HdcTimingSwitch hdc_##probe##_semaphore;
HDC_OPERATIONS(HDC_DECLARE_SEMAPHORE)
#undef HDC_DECLARE_SEMAPHORE

namespace hdc::trace {

void set_timing(bool on);

// Nonzero while an operation is to be timed. It is a number, so that a fast path can fold it into
// its other tests.
template <hdc_operation operation>
[[gnu::always_inline]] inline uint32_t timing_wanted()
{
#ifdef HDC_NO_PROBES // the benchmark's yardstick for what this function costs
    return 0;
#endif
#define HDC_READ_SEMAPHORE(NAME, probe, ...)                                                       \
    if constexpr (operation == HDC_OP_##NAME)                                                      \
        return __atomic_load_n(&hdc_##probe##_semaphore.any, __ATOMIC_RELAXED);
    HDC_OPERATIONS(HDC_READ_SEMAPHORE)
#undef HDC_READ_SEMAPHORE
}

// What an operation worked on.
struct Subject {
    uint64_t id;
    const char *name;
    uint64_t size = 0;
    uint64_t one_way_ns = 0;
};

void fire_probe(hdc_operation operation, const Subject &subject, const hdc_timing &timing);

} // namespace hdc::trace
