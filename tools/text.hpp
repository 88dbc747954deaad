// SPDX-License-Identifier: GPL-2.0 OR MIT
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

// Names, sizes and times, as people read and write them.
namespace hdcctl {

// Writes \xNN for each byte that is not UTF-8, and doubles backslashes so that this is reversible.
std::string valid_utf8(std::string_view bytes);

// Likewise, and also for each byte of a character that a terminal would obey instead of showing.
std::string printable(std::string_view bytes);

// The columns that printable text takes.
size_t display_width(std::string_view text);
std::string_view cut_to_width(std::string_view text, size_t columns);

std::string format_size(double bytes);
std::string format_time(double ns);
std::string format_count(double count);

// These take "4k", "1.5 MiB", "10us" or "2 s" in any case, and throw std::invalid_argument.
// Sizes are powers of 1024, and a bare number is bytes or seconds.
uint64_t parse_size(std::string_view text);
uint64_t parse_time(std::string_view text);

} // namespace hdcctl
