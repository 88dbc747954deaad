// SPDX-License-Identifier: GPL-2.0 OR MIT
#pragma once

#include <hdc/hdc.h>

namespace hdcctl {

inline const char *backend_name(uint32_t backend)
{
    return backend == HDC_BACKEND_KMOD ? "kmod" : "memfd";
}

} // namespace hdcctl
