// SPDX-License-Identifier: GPL-2.0 OR MIT
#pragma once

#include <cstddef>
#include <cstdint>

// Statistics in plain C structs, which other threads and processes may read at any time.
namespace hdc {

// Each counter has one writer at a time, so it needs no locked instruction.
[[gnu::always_inline]] inline void count(uint64_t &counter, uint64_t amount = 1)
{
#if defined(__x86_64__)
    // Compilers make three instructions of the portable form.
    asm("addq %1, %0" : "+m"(counter) : "er"(amount));
#else
    __atomic_store_n(&counter, __atomic_load_n(&counter, __ATOMIC_RELAXED) + amount,
                     __ATOMIC_RELAXED);
#endif
}

inline uint64_t read_counter(const uint64_t &counter)
{
    return __atomic_load_n(&counter, __ATOMIC_RELAXED);
}

// Copies a struct of counters that somebody may be reading or writing.
template <class Counters>
void copy_counters(Counters &to, const Counters &from)
{
    for (size_t i = 0; i < sizeof(Counters) / sizeof(uint64_t); i++)
        __atomic_store_n(reinterpret_cast<uint64_t *>(&to) + i,
                         read_counter(reinterpret_cast<const uint64_t *>(&from)[i]),
                         __ATOMIC_RELAXED);
}

} // namespace hdc
