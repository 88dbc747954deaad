// SPDX-License-Identifier: GPL-2.0 OR MIT
#pragma once

#include "base/fd.hpp"

#include <cstddef>

namespace hdc {

// A sparse file whose size can never change.
Result<Fd> create_sealed_memfd(const char *name, size_t size);

// Any other file could shrink, or run out of huge pages, and so raise SIGBUS in whoever maps it.
bool is_sealed_memfd(const Fd &file, size_t size);

} // namespace hdc
