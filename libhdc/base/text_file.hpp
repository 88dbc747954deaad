// SPDX-License-Identifier: GPL-2.0 OR MIT
#pragma once

#include "base/fd.hpp"

#include <cstdint>
#include <functional>
#include <optional>
#include <string_view>

// The kernel's text files, under /proc and /sys. A chroot or a sandbox may have none of them.
namespace hdc {

// Calls `visit` with each line until that returns true. A line is followed by a zero byte, and may
// be cut off after 4 KiB.
Result<> find_line(const char *path, const std::function<bool(std::string_view)> &visit);

// The number after `label` on the first line that starts with it, if there is one.
std::optional<uint64_t> read_number(const char *path, std::string_view label = "", int base = 10);

} // namespace hdc
