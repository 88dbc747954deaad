// SPDX-License-Identifier: GPL-2.0 OR MIT
#pragma once

#include <cstdint>

namespace hdc {

// The epoll keys of listening sockets. /proc shows them, so that hdcctl can tell these sockets from
// other programs' without connecting to any.
constexpr uint64_t kListenerKey = 0x6864632d'6c73746e; // "hdc-lstn"
constexpr uint64_t kGroupKey = 0x6864632d'67727570;    // "hdc-grup"

} // namespace hdc
