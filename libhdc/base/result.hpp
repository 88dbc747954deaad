// SPDX-License-Identifier: GPL-2.0 OR MIT
#pragma once

#include <cerrno>
#include <expected>
#include <utility>

namespace hdc {

// A positive errno value. Its explanation is the calling thread's error message.
struct Error {
    int code;
};

using Failure = std::unexpected<Error>;

template <class T = void>
using Result = std::expected<T, Error>;

// For failures that a busy caller meets in a loop: keeps the pointer and formats nothing.
[[nodiscard]] Failure fail_plainly(int code, const char *literal) noexcept;

[[nodiscard, gnu::cold, gnu::format(printf, 2, 3)]] Failure fail(int code, const char *format,
                                                                 ...) noexcept;

// Fails with errno, as "cannot <action>: <reason>".
[[nodiscard, gnu::cold]] Failure fail_system(const char *action) noexcept;

const char *error_message() noexcept;

template <class T>
bool failed_with(const Result<T> &result, int code)
{
    return !result && result.error().code == code;
}

} // namespace hdc

// Yields the value of a Result, or returns its error from the enclosing function.
#define HDC_TRY(...)                                                                               \
    ({                                                                                             \
        auto tried_ = (__VA_ARGS__);                                                               \
        if (!tried_) [[unlikely]]                                                                  \
            return ::hdc::Failure(tried_.error());                                                 \
        *std::move(tried_);                                                                        \
    })
