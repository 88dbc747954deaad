// SPDX-License-Identifier: GPL-2.0 OR MIT
#pragma once

#include "base/deadline.hpp"

#include <atomic>
#include <cstddef>

namespace hdc {

constexpr size_t kCacheLine = 64;

// Data of different writers sits this far apart, since cores fetch cache lines in pairs.
constexpr size_t kFalseSharingRange = 128;

inline void cpu_relax()
{
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    asm volatile("isb" ::: "memory");
#endif
}

// Good to a factor of two, for timing spins. Unlike the system clock, it never enters the kernel.
inline int64_t rough_ns()
{
#if defined(__x86_64__)
    constexpr unsigned kTypicalTicksPerNanosecond = 3;
    return static_cast<int64_t>(__builtin_ia32_rdtsc() / kTypicalTicksPerNanosecond);
#else
    return now_ns();
#endif
}

inline void relax_for(int64_t rough_duration_ns)
{
    for (const int64_t start = rough_ns(); rough_ns() - start < rough_duration_ns;)
        cpu_relax();
}

inline void prefetch_for_writing(const void *address)
{
#if defined(__x86_64__)
    // The builtin gives a read prefetch unless the whole build targets a newer processor.
    asm("prefetchw %0" : : "m"(*static_cast<const char *>(address)));
#else
    __builtin_prefetch(address, 1);
#endif
}

[[gnu::always_inline]] inline void compiler_fence()
{
    std::atomic_signal_fence(std::memory_order_seq_cst);
}

// Keeps earlier loads before later ones.
inline void load_fence()
{
#if defined(__x86_64__)
    compiler_fence();
#else
    __sync_synchronize();
#endif
}

inline void full_fence()
{
    __sync_synchronize();
}

} // namespace hdc
