// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "ascend/environment.hpp"
#include "ascend/hal/boundary.hpp"

#include <numeric>

using namespace hdc::ascend;

namespace {

constexpr uint32_t kHostPlatform = 1;
constexpr int kApiVersion = 0x072418;

template <class Value>
drvError_t answer(Value *out, Value value)
{
    if (!out)
        return DRV_ERROR_INVALID_VALUE;
    *out = value;
    return DRV_ERROR_NONE;
}

} // namespace

drvError_t drvGetPlatformInfo(uint32_t *info)
{
    return answer(info, kHostPlatform);
}

drvError_t halGetAPIVersion(int *version)
{
    return answer(version, kApiVersion);
}

drvError_t drvGetDevNum(uint32_t *count)
{
    return answer(count, device_count());
}

drvError_t drvGetDevIDs(uint32_t *ids, uint32_t len)
{
    const uint32_t count = device_count();
    if (!ids || len < count)
        return DRV_ERROR_INVALID_VALUE;
    std::iota(ids, ids + count, 0);
    return DRV_ERROR_NONE;
}

drvError_t drvHdcGetCapacity(drvHdcCapacity *capacity)
{
    return answer(capacity, {HDC_CHAN_TYPE_PCIE, kMaxSegment});
}
