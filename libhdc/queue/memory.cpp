// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "queue/memory.hpp"

#include "base/memfd.hpp"

#include <sys/mman.h>
#include <sys/random.h>

namespace hdc::queue {
namespace {

std::span<std::byte> pages_of(void *start, size_t size)
{
    const size_t lead = reinterpret_cast<uintptr_t>(start) % page_size();
    return {static_cast<std::byte *>(start) - lead, round_up(lead + size, page_size())};
}

} // namespace

Result<Memory> Memory::create(uint64_t pool_size)
{
    Memory memory({}, pool_size / kChunkSize);
    memory.file_ = HDC_TRY(create_sealed_memfd("hdc-group", memory.size()));
    HDC_TRY(memory.map());
    HDC_TRY(commit(&memory.root(), sizeof(Root)));
    uint32_t &generation = memory.root().first_generation;
    // It is no secret, and this flag never waits for entropy early in a boot.
    if (getrandom(&generation, sizeof generation, GRND_INSECURE) < 0)
        return fail_system("draw a random number");
    return memory;
}

Result<Memory> Memory::adopt(Fd file, uint32_t chunk_count)
{
    Memory memory(std::move(file), chunk_count);
    if (chunk_count > HDC_MAX_POOL_SIZE / kChunkSize ||
        !is_sealed_memfd(memory.file_, memory.size()))
        return fail(EPROTO, "the holder of the name passed something other than a group's memory");
    HDC_TRY(memory.map());
    return memory;
}

size_t Memory::headers_at() const
{
    return kChunksAt + round_up(chunk_count_ * sizeof(Chunk), kLargestPage);
}

size_t Memory::pool_at() const
{
    return headers_at() + round_up(chunk_count_ * sizeof(Header) * kIndexesPerChunk, kLargestPage);
}

Result<> Memory::map()
{
    mapping_ = HDC_TRY(Mapping::create(file_.get(), 0, size(), Mapping::Access::write));
    // A core dump would commit every page.
    madvise(mapping_.data(), size(), MADV_DONTDUMP);
    headers_ = at<Header>(headers_at());
    pool_ = at<std::byte>(pool_at());
    return {};
}

Result<> Memory::commit(void *start, size_t size)
{
    const auto pages = pages_of(start, size);
    return populate_for_writing(pages.data(), pages.size());
}

void Memory::give_back(void *start, size_t size)
{
    const auto pages = pages_of(start, size);
    madvise(pages.data(), pages.size(), MADV_REMOVE);
}

} // namespace hdc::queue
