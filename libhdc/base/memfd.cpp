// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "base/memfd.hpp"

#include "base/limits.hpp"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

namespace hdc {
namespace {

constexpr int kSeals = F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL;

} // namespace

Result<Fd> create_sealed_memfd(const char *name, size_t size)
{
    // Past this limit, ftruncate raises SIGXFSZ.
    if (const size_t limit = soft_limit(RLIMIT_FSIZE); limit < size)
        return fail(EFBIG,
                    "cannot make %zu sparse bytes of shared memory within RLIMIT_FSIZE of %zu; "
                    "raise it with ulimit -f (LimitFSIZE= in systemd)",
                    size, limit);

    Fd file = HDC_TRY(Fd::create(
        "create a memfd", [&] { return memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING); }));
    if (ftruncate(file.get(), static_cast<off_t>(size)) < 0 ||
        fcntl(file.get(), F_ADD_SEALS, kSeals) < 0)
        return fail_system("size and seal a memfd");
    return file;
}

bool is_sealed_memfd(const Fd &file, size_t size)
{
    constexpr int kSealsThatMatter = kSeals | F_SEAL_WRITE | F_SEAL_FUTURE_WRITE;
    const int seals = fcntl(file.get(), F_GET_SEALS);
    struct stat facts{};
    struct statfs system{};
    return seals >= 0 && (seals & kSealsThatMatter) == kSeals && fstat(file.get(), &facts) == 0 &&
           static_cast<size_t>(facts.st_size) == size && fstatfs(file.get(), &system) == 0 &&
           system.f_type == TMPFS_MAGIC && (fcntl(file.get(), F_GETFL) & O_ACCMODE) == O_RDWR;
}

} // namespace hdc
