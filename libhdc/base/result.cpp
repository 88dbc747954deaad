// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "base/result.hpp"

#include "base/limits.hpp"

#include <cstdarg>
#include <cstdio>
#include <cstring>

namespace hdc {
namespace {

thread_local const char *message = "no error";
thread_local char formatted[kMessageCapacity];

} // namespace

Failure fail_plainly(int code, const char *literal) noexcept
{
    message = literal;
    return Failure(Error{code});
}

Failure fail(int code, const char *format, ...) noexcept
{
    // An argument may be the message that this one replaces.
    char text[kMessageCapacity];
    va_list arguments;
    va_start(arguments, format);
    std::vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    std::memcpy(formatted, text, sizeof text);
    return fail_plainly(code, formatted);
}

Failure fail_system(const char *action) noexcept
{
    if (errno == EMFILE)
        return too_many_descriptors(action);
    return fail(errno, "cannot %s: %m", action);
}

Failure too_many_descriptors(const char *action) noexcept
{
    return fail(EMFILE,
                "cannot %s: that takes more descriptors than RLIMIT_NOFILE of %zu; raise it with "
                "ulimit -n (LimitNOFILE= in systemd)",
                action, soft_limit(RLIMIT_NOFILE));
}

const char *error_message() noexcept
{
    return message;
}

} // namespace hdc
