// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "base/mapping.hpp"

#include <linux/mman.h> // MADV_POPULATE_WRITE, which not every C library names
#include <sys/mman.h>
#include <unistd.h>

namespace hdc {

size_t page_size()
{
    return static_cast<size_t>(getpagesize());
}

Mapping::~Mapping()
{
    if (data_ && !origin_.inherited())
        munmap(data_, size_);
}

Result<Mapping> Mapping::create(int fd, uint64_t offset, size_t size, Access access)
{
    const int protection = access == Access::write ? PROT_READ | PROT_WRITE : PROT_READ;
    const ForkBarrier barrier;
    void *data = mmap(nullptr, size, protection, MAP_SHARED, fd, static_cast<off_t>(offset));
    if (data == MAP_FAILED)
        return fail_system("map shared memory");
    Mapping mapping(data, size);
    if (madvise(data, size, MADV_DONTFORK) < 0)
        return fail_system("keep shared memory from forked children");
    return mapping;
}

Result<Mapping> Mapping::grow_from_tail(size_t seed, size_t size)
{
    void *grown = mremap(data_ + size_ - seed, seed, size, MREMAP_MAYMOVE);
    if (grown == MAP_FAILED)
        return fail_system("map more shared memory");
    size_ -= seed;
    return Mapping(grown, size);
}

void Mapping::swap(Mapping &other) noexcept
{
    std::swap(data_, other.data_);
    std::swap(size_, other.size_);
    std::swap(origin_, other.origin_);
}

Result<> populate_for_writing(std::byte *start, size_t size)
{
    if (madvise(start, size, MADV_POPULATE_WRITE) == 0)
        return {};
    if (errno == EINVAL)
        return fail(ENOSYS, "the kernel lacks MADV_POPULATE_WRITE, which came with Linux 5.14");
    return fail(ENOMEM, "cannot commit %zu bytes of shared memory", size);
}

} // namespace hdc
