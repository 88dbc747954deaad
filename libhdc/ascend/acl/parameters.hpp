// SPDX-License-Identifier: GPL-2.0 OR MIT
#pragma once

#include <cstring>
#include <hdc/ascend/acl/acl_base.h>

// The local objects of the queue API pass their fields as untyped bytes.
namespace hdc::ascend {

template <class Value>
aclError get_parameter(const Value &field, size_t len, size_t *written, void *value)
{
    if (len < sizeof field)
        return ACL_ERROR_INVALID_PARAM;
    std::memcpy(value, &field, sizeof field);
    *written = sizeof field;
    return ACL_SUCCESS;
}

template <class Value>
aclError set_parameter(Value &field, size_t len, const void *value)
{
    if (len != sizeof field)
        return ACL_ERROR_INVALID_PARAM;
    std::memcpy(&field, value, sizeof field);
    return ACL_SUCCESS;
}

template <class Object>
aclError destroy(const Object *object)
{
    if (!object)
        return ACL_ERROR_INVALID_PARAM;
    delete object;
    return ACL_SUCCESS;
}

} // namespace hdc::ascend
