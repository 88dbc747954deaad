// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "ascend/environment.hpp"

#include <hdc/ascend/acl/acl.h>

namespace {

aclError check_device(int32_t device)
{
    const bool present = static_cast<uint32_t>(device) < hdc::ascend::device_count();
    return present ? ACL_SUCCESS : ACL_ERROR_RT_PARAM_INVALID;
}

} // namespace

aclError aclInit(const char *)
{
    return ACL_SUCCESS;
}

aclError aclFinalize(void)
{
    return ACL_SUCCESS;
}

aclError aclrtSetDevice(int32_t device)
{
    return check_device(device);
}

aclError aclrtResetDevice(int32_t device)
{
    return check_device(device);
}

aclError aclrtResetDeviceForce(int32_t device)
{
    return check_device(device);
}

aclError aclrtGetRunMode(aclrtRunMode *mode)
{
    if (!mode)
        return ACL_ERROR_INVALID_PARAM;
    *mode = ACL_HOST;
    return ACL_SUCCESS;
}
