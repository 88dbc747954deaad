// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "ascend/acl/group.hpp"

#include "ascend/environment.hpp"
#include "ascend/resume.hpp"

#include <pthread.h>

namespace hdc::ascend {
namespace {

constexpr int64_t kJoinTimeout = 30 * kSecond;

const bool forgets_in_children =
    pthread_atfork(nullptr, nullptr, [] { joined_group = nullptr; }) == 0;

} // namespace

constinit std::atomic<hdc_group *> joined_group;

hdc_group *join_group()
try {
    const std::string name = native_name("ascend.queues");
    hdc_group *group = nullptr;
    Deadline deadline(kJoinTimeout);
    const auto join = [&](int64_t timeout) {
        return hdc_group_join_once(name.c_str(), timeout, &group);
    };
    if (!forgets_in_children || resume(deadline, join) < 0)
        return nullptr;
    share_socket(name);
    return joined_group = group;
} catch (const std::bad_alloc &) {
    return nullptr;
}

aclError failure(int code, aclError expired)
{
    switch (-code) {
    case EAGAIN:
    case ETIMEDOUT:
        return expired;
    case EINVAL:
    case ESTALE:
    case ERANGE:
    case EMSGSIZE:
        return ACL_ERROR_RT_PARAM_INVALID;
    case EPERM:
        return ACL_ERROR_RT_NO_PERMISSION;
    case ENOMEM:
        return ACL_ERROR_RT_MEMORY_ALLOCATION;
    case ENOSPC:
    case E2BIG:
        return ACL_ERROR_RT_OVER_LIMIT;
    case EBUSY:
        return ACL_ERROR_FAILURE;
    default:
        return ACL_ERROR_RT_DRV_INTERNAL_ERROR;
    }
}

} // namespace hdc::ascend
