// SPDX-License-Identifier: GPL-2.0 OR MIT
#pragma once

#include <string_view>

namespace hdc {

// An environment variable without the white space around it; empty if it is not set.
std::string_view setting(const char *variable);

bool same_word(std::string_view text, std::string_view word);

// Reads on, off, yes, no, true, false, 1 or 0, in any letter case.
bool switch_setting(const char *variable, bool otherwise);

} // namespace hdc
