// SPDX-License-Identifier: GPL-2.0 OR MIT
#pragma once

#include "base/result.hpp"

#include <cstdint>
#include <sys/types.h>

namespace hdc::membership {

// A number for a process that is the same in every pid namespace, and that a later process with the
// same pid does not get.
Result<uint64_t> identify(pid_t pid);

} // namespace hdc::membership
