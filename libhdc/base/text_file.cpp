// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "base/text_file.hpp"

#include <cstdlib>
#include <cstring>
#include <fcntl.h>
#include <unistd.h>

namespace hdc {

Result<> find_line(const char *path, const std::function<bool(std::string_view)> &visit)
{
    const NoCancel no_cancel;
    const Fd file =
        HDC_TRY(Fd::create("open a kernel file", [&] { return open(path, O_RDONLY | O_CLOEXEC); }));
    char text[4096];
    for (size_t held = 0;;) {
        const ssize_t count = read(file.get(), text + held, sizeof text - held);
        if (count <= 0)
            return count == 0 ? Result<>() : fail_system("read a kernel file");
        char *line = text;
        char *const end = text + held + count;
        for (char *last; (last = static_cast<char *>(std::memchr(line, '\n', end - line)));
             line = last + 1) {
            *last = '\0';
            if (visit({line, last}))
                return {};
        }
        held = (end - line) % sizeof text;
        std::memmove(text, line, held);
    }
}

std::optional<uint64_t> read_number(const char *path, std::string_view label, int base)
{
    std::optional<uint64_t> found;
    const auto parse = [&](std::string_view line) {
        if (!line.starts_with(label))
            return false;
        const char *start = &line.data()[label.size()];
        char *end;
        if (const uint64_t number = std::strtoull(start, &end, base); end != start)
            found = number;
        return true;
    };
    std::ignore = find_line(path, std::ref(parse));
    return found;
}

} // namespace hdc
