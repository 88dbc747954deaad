// SPDX-License-Identifier: GPL-2.0 OR MIT
#pragma once

#include "base/deadline.hpp"

#include <hdc/hdc.h>

// Signals end no wait of the Ascend APIs. Each `call` is a native one that takes a timeout.
namespace hdc::ascend {

template <class Call>
[[gnu::noinline]] auto resume(Deadline &deadline, Call call)
{
    for (;;) {
        // Some servers take EINTR in errno for the cause of whatever fails next.
        errno = 0;
        const auto result = call(
            deadline.unlimited() ? HDC_FOREVER : std::max<int64_t>(deadline.remaining_ns(), 1));
        if (result != -EINTR)
            return result;
    }
}

// As resume(), but a call that need not wait reads no clock.
template <class Call>
[[gnu::always_inline]] inline auto persist(Deadline &deadline, Call call)
{
    const auto result = call(deadline.unlimited() ? HDC_FOREVER : 0);
    if (result < 0 && !deadline.immediate() && (result == -EINTR || result == -EAGAIN)) [[unlikely]]
        return resume(deadline, call);
    return result;
}

} // namespace hdc::ascend
