// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "ascend/environment.hpp"

#include "base/environment.hpp"

#include <charconv>
#include <cinttypes>
#include <cstdio>
#include <fcntl.h>
#include <sys/stat.h>
#include <tuple>

namespace hdc::ascend {

std::optional<uint64_t> number_setting(const char *variable, uint64_t least, uint64_t most)
{
    const std::string_view text = setting(variable);
    if (text.empty())
        return std::nullopt;
    uint64_t number = 0;
    const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
    if (error == std::errc() && end == text.end() && number >= least && number <= most)
        return number;
    std::fprintf(stderr,
                 "libhdc: ignoring %s: it is not a number from %" PRIu64 " to %" PRIu64 "\n",
                 variable, least, most);
    return std::nullopt;
}

uint32_t device_count()
{
    return number_setting("HDC_ASCEND_DEVICES", 1, kDeviceIds).value_or(1);
}

std::string shared_directory()
{
    return std::string(setting("HDC_ASCEND_DIR"));
}

std::string native_name(const std::string &leaf)
{
    const std::string directory = shared_directory();
    return directory.empty() ? leaf : directory + '/' + leaf;
}

void share_socket(const std::string &name)
{
    struct stat directory{};
    struct stat socket{};
    if (stat(shared_directory().c_str(), &directory) < 0 || lstat(name.c_str(), &socket) < 0)
        return;
    mode_t writers = socket.st_gid == directory.st_gid ? directory.st_mode & S_IWGRP : 0;
    if (directory.st_mode & S_IWOTH)
        writers = S_IWGRP | S_IWOTH;
    if (writers & ~socket.st_mode)
        std::ignore = fchmodat(AT_FDCWD, name.c_str(), (socket.st_mode | writers) & 0777,
                               AT_SYMLINK_NOFOLLOW);
}

} // namespace hdc::ascend
