// SPDX-License-Identifier: GPL-2.0 OR MIT
#pragma once

#include <hdc/ascend/ascend_hal.h>
#include <new>

namespace hdc::ascend {

constexpr unsigned kMaxSegment = 524288;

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
