// SPDX-License-Identifier: GPL-2.0 OR MIT
#pragma once

#include "base/thread_registry.hpp"

#include <hdc/ascend/ascend_hal.h>
#include <new>

namespace hdc::ascend {

constexpr unsigned kMaxSegment = 524288;

// Whether a close comes from a signal handler that has interrupted a call and runs exit(). It would
// wait for that call for ever, so it leaves its work to the end of the process.
inline bool closing_in_signal_handler()
{
    return this_thread_holds_a_lock();
}

// Runs `call`, which may throw std::bad_alloc.
template <class Call>
drvError_t guarded(drvError_t out_of_memory, Call call)
{
    try {
        return call();
    } catch (const std::bad_alloc &) {
        return out_of_memory;
    }
}

} // namespace hdc::ascend
