// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "base/environment.hpp"

#include <cctype>
#include <cstdlib>
#include <initializer_list>
#include <strings.h>

namespace hdc {

std::string_view setting(const char *variable)
{
    const char *value = secure_getenv(variable);
    std::string_view text = value ? value : "";
    while (!text.empty() && std::isspace(static_cast<unsigned char>(text.front())))
        text.remove_prefix(1);
    while (!text.empty() && std::isspace(static_cast<unsigned char>(text.back())))
        text.remove_suffix(1);
    return text;
}

bool same_word(std::string_view text, std::string_view word)
{
    return text.size() == word.size() && strncasecmp(text.begin(), word.begin(), word.size()) == 0;
}

bool switch_setting(const char *variable, bool otherwise)
{
    const std::string_view text = setting(variable);
    for (const char *word : {"1", "on", "yes", "true"})
        if (same_word(text, word))
            return true;
    for (const char *word : {"0", "off", "no", "false"})
        if (same_word(text, word))
            return false;
    return otherwise;
}

} // namespace hdc
