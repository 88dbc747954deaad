// SPDX-License-Identifier: GPL-2.0 OR MIT
#pragma once

#include "api/boundary.hpp"
#include "queue/group.hpp"

namespace hdc::api {

inline queue::Group &unwrap(hdc_group *group)
{
    return *reinterpret_cast<queue::Group *>(group);
}

// Runs `call` on the membership, unless it was inherited or a required pointer is null.
template <class Call, class... Pointers>
[[gnu::always_inline]] inline int with_group(hdc_group *handle, Call call,
                                             const Pointers *...required)
{
    return guarded(
        [&]() -> decltype(call(unwrap(handle))) {
            HDC_TRY(unwrap(handle).origin.check());
            return call(unwrap(handle));
        },
        handle, required...);
}

inline std::span<const std::byte> bytes_at(const void *data, size_t size)
{
    return {static_cast<const std::byte *>(data), size};
}

} // namespace hdc::api
