// SPDX-License-Identifier: GPL-2.0 OR MIT
#pragma once

#include "base/limits.hpp"
#include "base/result.hpp"

// The memory cgroup of this process. Past its limit the kernel kills the process instead of failing
// a commit, so the library looks first. A process that cannot read its cgroup has no limit here.
namespace hdc::cgroup {

// Whether the memory is needed for a call to succeed, or would only let it go ahead sooner.
enum class Demand { needed, optional };

// Fails with ENOMEM if `size` more bytes would leave the process too little.
Result<> check_room(size_t size, Demand demand);

} // namespace hdc::cgroup
