// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "pool/memory.hpp"

namespace hdc::pool {
namespace {

constexpr uint32_t kFirstChunks = 8;

} // namespace

Memory::Memory(Control &control, const Fd &file, uint64_t offset, uint32_t count)
    : control_(control), chunk_count_(count),
      table_(file, offset, sizeof(Chunk), count, page_size() / sizeof(Chunk)),
      headers_(file, offset + headers_at(count), kHeaderBytesPerChunk, count, kFirstChunks),
      data_(file, offset + data_at(count), kChunkSize, count, kFirstChunks)
{
}

Result<> Memory::map_headers(uint32_t end) const
{
    HDC_TRY(map_table(end));
    return headers_.map(end);
}

Result<> Memory::map_data(uint32_t end) const
{
    HDC_TRY(map_headers(end));
    return data_.map(end);
}

Result<> Memory::map_each(BufferIndex head, Need need) const
{
    BufferIndex index = head;
    for (uint32_t count = 0; index != kNoBuffer && count < HDC_MAX_CHAIN; count++) {
        HDC_TRY(map_buffer(index, need));
        const Header &link = header(index);
        if (link.size_class == kReferenceClass)
            HDC_TRY(map_buffer(link.target, need));
        index = link.next;
    }
    return {};
}

Result<> Memory::map_buffer(BufferIndex index, Need need) const
{
    HDC_TRY(map_headers(chunk_of(index) + 1));
    if (need == Need::header)
        return {};
    return map_data(kClasses[header(index).size_class].end_chunk(index));
}

Result<> Memory::commit(void *start, size_t size)
{
    const size_t lead = reinterpret_cast<uintptr_t>(start) % page_size();
    return populate_for_writing(static_cast<std::byte *>(start) - lead,
                                round_up(lead + size, page_size()));
}

} // namespace hdc::pool
