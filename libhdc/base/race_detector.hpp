// SPDX-License-Identifier: GPL-2.0 OR MIT
#pragma once

// A program that is built with ThreadSanitizer has these. It cannot see how this library orders
// memory, and would report races on whatever a message hands from one thread to another.
// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
extern "C" [[gnu::weak, gnu::visibility("default")]] void __tsan_acquire(void *address);
extern "C" [[gnu::weak, gnu::visibility("default")]] void __tsan_release(void *address);
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)

#if defined(__SANITIZE_THREAD__)
#define HDC_RACES_ARE_VISIBLE
#elif defined(__has_feature)
#if __has_feature(thread_sanitizer)
#define HDC_RACES_ARE_VISIBLE
#endif
#endif

namespace hdc::race_detector {

// Whether it watches the program but not this library.
[[gnu::always_inline]] inline bool needs_hints()
{
#ifdef HDC_RACES_ARE_VISIBLE
    return false;
#else
    return __tsan_acquire != nullptr;
#endif
}

// Orders what came before in any thread that has called this before what comes after in this one.
// The detector treats all sockets as one object in the same way.
[[gnu::always_inline]] inline void synchronize()
{
    static char everything;
    if (needs_hints()) [[unlikely]] {
        __tsan_acquire(&everything);
        __tsan_release(&everything);
    }
}

} // namespace hdc::race_detector
