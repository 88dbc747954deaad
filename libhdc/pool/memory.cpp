// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "pool/memory.hpp"

#include <span>
#include <sys/mman.h>

namespace hdc::pool {
namespace {

std::span<std::byte> pages_of(void *start, size_t size)
{
    const size_t lead = reinterpret_cast<uintptr_t>(start) % page_size();
    return {static_cast<std::byte *>(start) - lead, round_up(lead + size, page_size())};
}

} // namespace

Result<> Memory::commit(void *start, size_t size)
{
    const auto pages = pages_of(start, size);
    return populate_for_writing(pages.data(), pages.size());
}

void Memory::decommit(void *start, size_t size)
{
    const auto pages = pages_of(start, size);
    madvise(pages.data(), pages.size(), MADV_REMOVE);
}

} // namespace hdc::pool
