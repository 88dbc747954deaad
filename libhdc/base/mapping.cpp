// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "base/mapping.hpp"

#include <linux/capability.h>
#include <linux/mman.h> // MADV_POPULATE_WRITE, which not every C library names
#include <pthread.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

namespace hdc {
namespace {

std::atomic<size_t> mapped_bytes;

[[gnu::constructor(kFirstConstructor)]] void forget_mappings_in_children()
{
    pthread_atfork(nullptr, nullptr, [] { mapped_bytes = 0; });
}

// Whether mlockall(MCL_FUTURE) is in force. The kernel refuses this advice for a locked page.
bool locks_new_mappings()
{
    void *probe = mmap(nullptr, page_size(), PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (probe == MAP_FAILED)
        return errno == EAGAIN;
    const bool locked = madvise(probe, page_size(), MADV_DONTNEED) < 0;
    munmap(probe, page_size());
    return locked;
}

bool may_lock_without_limit()
{
    __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
    __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3]{};
    syscall(SYS_capget, &header, sets);
    return sets[0].effective & 1U << CAP_IPC_LOCK;
}

bool within_share_of_locks(size_t more)
{
    return mapped_bytes + more <= soft_limit(RLIMIT_MEMLOCK) / 2 || may_lock_without_limit();
}

Failure lock_failure(size_t size)
{
    return fail(ENOMEM,
                "cannot lock %zu bytes of shared memory within RLIMIT_MEMLOCK of %zu; raise it "
                "with ulimit -l (LimitMEMLOCK= in systemd)",
                size, soft_limit(RLIMIT_MEMLOCK));
}

Failure map_failure(size_t size)
{
    if (errno == EAGAIN)
        return lock_failure(size);
    if (errno != ENOMEM)
        return fail_system("map shared memory");
    if (const size_t limit = soft_limit(RLIMIT_AS); limit != SIZE_MAX)
        return fail(ENOMEM,
                    "cannot map %zu bytes of shared memory within RLIMIT_AS of %zu; raise it with "
                    "ulimit -v (LimitAS= in systemd)",
                    size, limit);
    return fail(ENOMEM,
                "cannot map %zu bytes of shared memory; if the process has too many mappings, "
                "raise vm.max_map_count with sysctl",
                size);
}

} // namespace

size_t page_size()
{
    return static_cast<size_t>(getpagesize());
}

Mapping::Mapping(void *data, size_t size) : data_(static_cast<std::byte *>(data)), size_(size)
{
    mapped_bytes += size;
}

Mapping::~Mapping()
{
    if (data_ && !origin_.inherited()) {
        munmap(data_, size_);
        mapped_bytes -= size_;
    }
}

Result<Mapping> Mapping::create(int fd, uint64_t offset, size_t size, Access access)
{
    const int protection = access == Access::write ? PROT_READ | PROT_WRITE : PROT_READ;
    const ForkBarrier barrier;
    const int flags = fd < 0 ? MAP_PRIVATE | MAP_ANONYMOUS : MAP_SHARED;
    void *data = mmap(nullptr, size, protection, flags, fd, static_cast<off_t>(offset));
    if (data == MAP_FAILED)
        return map_failure(size);
    Mapping mapping(data, size);
    // A core dump would commit every page that it reads.
    if (madvise(data, size, MADV_DONTFORK) < 0 || madvise(data, size, MADV_DONTDUMP) < 0)
        return fail_system("keep shared memory from forked children and core dumps");
    return mapping;
}

Result<Mapping> Mapping::create_private(size_t size)
{
    return create(-1, 0, size, Access::write);
}

Result<Mapping> Mapping::create_sparse(int fd, uint64_t offset, size_t size)
{
    if (!locks_new_mappings())
        return create(fd, offset, size, Access::write);
    Mapping mapping = HDC_TRY(create(fd, offset, page_size(), Access::write));
    if (!mapping.grow_unlocked(size))
        return map_failure(size);
    if (within_share_of_locks(0))
        syscall(SYS_mlock2, mapping.data_, size, MLOCK_ONFAULT);
    return mapping;
}

Mapping Mapping::split(size_t kept)
{
    mapped_bytes -= size_ - kept;
    return {data_ + kept, std::exchange(size_, kept) - kept};
}

// mremap extends a mapping further into its file. So this one grows over the gap and the part that
// is wanted, and then gives up both.
Result<Mapping> Mapping::map_beyond(size_t gap, size_t size)
{
    const size_t own = size_;
    if (!grow_unlocked(own + gap + size)) {
        if (gap < kMiB)
            return map_failure(size);
        // There may be no address space for the gap, so cross it in two steps.
        const size_t half = round_up(gap / 2, page_size());
        return HDC_TRY(map_beyond(half - page_size(), page_size())).map_beyond(gap - half, size);
    }
    Mapping wanted = split(own + gap);
    if (gap > 0)
        split(own);
    return wanted;
}

// Growing a locked mapping would commit and lock all of it.
bool Mapping::grow_unlocked(size_t size)
{
    unlock();
    void *grown = mremap(data_, size_, size, MREMAP_MAYMOVE);
    if (grown == MAP_FAILED)
        return false;
    mapped_bytes += size - std::exchange(size_, size);
    data_ = static_cast<std::byte *>(grown);
    return true;
}

Result<> Mapping::lock_if_asked() const
{
    if (locks_new_mappings() && mlock(data_, size_) < 0)
        return lock_failure(size_);
    return {};
}

void Mapping::unlock() const
{
    munlock(data_, size_);
}

void Mapping::swap(Mapping &other) noexcept
{
    std::swap(data_, other.data_);
    std::swap(size_, other.size_);
    std::swap(origin_, other.origin_);
}

bool within_share_of_limits(size_t more)
{
    return mapped_bytes + more <= soft_limit(RLIMIT_AS) / 2 &&
           (within_share_of_locks(more) || !locks_new_mappings());
}

Result<> populate_for_writing(std::byte *start, size_t size)
{
    if (madvise(start, size, MADV_POPULATE_WRITE) == 0)
        return {};
    if (errno != EINVAL && errno != ENOSYS)
        return fail(ENOMEM, "the kernel has no memory to commit %zu bytes of shared memory", size);
    // gVisor lacks that advice. Another process may be using these pages, so change no byte.
    for (size_t at = 0; at < size; at += page_size())
        __atomic_fetch_or(reinterpret_cast<volatile uint8_t *>(start + at), 0, __ATOMIC_RELAXED);
    return {};
}

} // namespace hdc
