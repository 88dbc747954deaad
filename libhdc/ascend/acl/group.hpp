// SPDX-License-Identifier: GPL-2.0 OR MIT
#pragma once

#include <atomic>
#include <bit>
#include <cerrno>
#include <hdc/ascend/acl/acl_tdt_queue.h>
#include <hdc/queue.h>

namespace hdc::ascend {

// Null before the first use, and again in a forked child.
[[gnu::visibility("hidden")]] extern constinit std::atomic<hdc_group *> joined_group;

[[gnu::cold]] hdc_group *join_group();

// Runs `call` on this process's membership, which both queue libraries share.
template <class Call>
[[gnu::always_inline]] inline aclError with_group(Call call)
{
    hdc_group *group = joined_group.load(std::memory_order_acquire);
    if (!group) [[unlikely]]
        group = join_group();
    return group ? call(group) : ACL_ERROR_RT_DRV_INTERNAL_ERROR;
}

// Translates a native failure. What a wait that ran out means depends on the call.
[[gnu::cold]] aclError failure(int code, aclError expired);

inline aclError translate(int code, aclError expired = ACL_ERROR_RT_DRV_INTERNAL_ERROR)
{
    return code >= 0 ? ACL_SUCCESS : failure(code, expired);
}

inline hdc_handle handle_of(acltdtBuf buf)
{
    return std::bit_cast<hdc_handle>(buf);
}

inline aclError hand_out(int code, const hdc_buffer &buffer, acltdtBuf *out,
                         aclError expired = ACL_ERROR_RT_DRV_INTERNAL_ERROR)
{
    if (code == 0)
        *out = std::bit_cast<acltdtBuf>(buffer.handle);
    return translate(code, expired);
}

} // namespace hdc::ascend
