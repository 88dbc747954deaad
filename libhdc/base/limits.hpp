// SPDX-License-Identifier: GPL-2.0 OR MIT
#pragma once

#include <cstddef>
#include <sys/resource.h>

namespace hdc {

// Of a resource that getrlimit() knows; SIZE_MAX if there is none.
inline size_t soft_limit(decltype(RLIMIT_AS) resource)
{
    rlimit limit{RLIM_INFINITY, RLIM_INFINITY};
    getrlimit(resource, &limit);
    return limit.rlim_cur;
}

namespace cgroup {

// The tightest limit on this process's memory, or SIZE_MAX.
size_t limit();

} // namespace cgroup
} // namespace hdc
