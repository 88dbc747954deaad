// SPDX-License-Identifier: GPL-2.0 OR MIT
#pragma once

#include "base/fork.hpp"
#include "trace/slow_log.hpp"

#include <memory>
#include <new>
#include <sys/types.h>
#include <type_traits>

// Turns the library's results into the C convention.
namespace hdc::api {

// A Result<> becomes 0 and a Result of a number that number; a failure becomes a negative errno.
template <class Code = int, class T>
[[gnu::always_inline]] inline Code to_code(const Result<T> &result)
{
    if (!result) [[unlikely]]
        return -result.error().code;
    if constexpr (std::is_void_v<T>)
        return 0;
    else
        return static_cast<Code>(*result);
}

// For guarded(): a pointer to no elements may be null.
inline const void *unless_empty(const void *pointer, size_t count)
{
    return count == 0 ? "" : pointer;
}

// Runs `call`, which returns a Result and may throw std::bad_alloc, unless one of the `required`
// pointers is null.
template <class Code = int, class Call, class... Pointers>
[[gnu::always_inline]] inline Code guarded(Call call, const Pointers *...required)
{
    if ((!required || ...)) [[unlikely]]
        return -fail_plainly(EINVAL, "a required argument is null").error().code;
    Code code;
    try {
        code = to_code<Code>(call());
    } catch (const std::bad_alloc &) {
        code = -fail_plainly(ENOMEM, "out of memory").error().code;
    }
    trace::flush_log();
    return code;
}

// Whether a close may free its object. A forked child has neither its descriptors nor its memory.
// A signal handler that has interrupted a call and runs exit() would find its locks taken, so
// it leaves the object to the end of the process.
inline bool may_free(const Origin &origin)
{
    return !origin.inherited() && !this_thread_holds_a_lock();
}

template <class Object, class Handle>
Result<> hand_out(Result<std::unique_ptr<Object>> made, Handle **out)
{
    *out = reinterpret_cast<Handle *>(HDC_TRY(std::move(made)).release());
    return {};
}

template <class Value>
Result<> hand_out(const Result<Value> &made, Value *out)
{
    *out = HDC_TRY(made);
    return {};
}

} // namespace hdc::api
