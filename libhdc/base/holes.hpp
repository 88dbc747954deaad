// SPDX-License-Identifier: GPL-2.0 OR MIT
#pragma once

#include "base/mapping.hpp"

namespace hdc {

// Whether more than half of a memfd's mapped pages do not exist. Reading one would allocate it, at
// the reader's cost. False if there is no way to tell.
bool is_mostly_holes(const Mapping &mapping);

} // namespace hdc
