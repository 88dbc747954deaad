// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "session/countdown.hpp"

#include <cstdlib>
#include <new>

constinit thread_local hdc::test::Countdown hdc::test::heap;

namespace {

void *allocate(size_t size, size_t alignment = alignof(max_align_t)) noexcept
{
    void *memory;
    return hdc::test::heap.strikes() || posix_memalign(&memory, alignment, size) ? nullptr : memory;
}

} // namespace

void *operator new(size_t size)
{
    return allocate(size) ?: throw std::bad_alloc();
}

void *operator new(size_t size, std::align_val_t alignment)
{
    return allocate(size, static_cast<size_t>(alignment)) ?: throw std::bad_alloc();
}

void *operator new(size_t size, const std::nothrow_t &) noexcept
{
    return allocate(size);
}

void operator delete(void *memory) noexcept
{
    std::free(memory);
}

void operator delete(void *memory, size_t) noexcept
{
    std::free(memory);
}

void operator delete(void *memory, std::align_val_t) noexcept
{
    std::free(memory);
}

void operator delete(void *memory, size_t, std::align_val_t) noexcept
{
    std::free(memory);
}
