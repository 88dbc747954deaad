// SPDX-License-Identifier: GPL-2.0 OR MIT
#pragma once

#include "api/handles.hpp"
#include "completion/queue.hpp"

namespace hdc::api {

inline CompletionQueue &unwrap(hdc_cq *cq)
{
    return *reinterpret_cast<CompletionQueue *>(cq);
}

inline Result<std::span<hdc_completion>> room_for(hdc_completion *completions, size_t capacity)
{
    if (capacity == 0) [[unlikely]]
        return fail_plainly(EINVAL, "a poll needs room for at least one completion");
    return std::span(completions, capacity);
}

} // namespace hdc::api
