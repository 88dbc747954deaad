// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "membership/identity.hpp"

#include "base/fd.hpp"

#include <array>
#include <cinttypes>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>

namespace hdc::membership {
namespace {

constexpr long kPidfsMagic = 0x50494446;
constexpr int kPidBits = 22;

using Text = std::array<char, 1024>;

// Empty if there is no such file.
Result<Text> read_proc(const char *before, long number, const char *after)
{
    Text text;
    std::snprintf(text.data(), text.size(), "/proc/%s%ld%s", before, number, after);
    const Result<Fd> file =
        Fd::create("read /proc", [&] { return open(text.data(), O_RDONLY | O_CLOEXEC); });
    if (failed_with(file, EMFILE) || failed_with(file, ENFILE))
        return Failure(file.error());
    text = {};
    const NoCancel no_cancel;
    if (file && read(file->get(), text.data(), text.size() - 1) < 0)
        return fail_system("read /proc");
    return text;
}

// The start time, and the pid in the process's own namespace.
Result<uint64_t> identify_by_start_time(const Fd &process, pid_t pid)
{
    Text text = HDC_TRY(read_proc("self/fdinfo/", process.get(), ""));
    char *field = std::strstr(text.data(), "NSpid:");
    if (!field)
        return pid;
    const long in_proc = std::strtol(field + std::strlen("NSpid:"), &field, 10);
    long innermost = in_proc;
    while (*field == '\t')
        innermost = std::strtol(field, &field, 10);

    // The start time is the twenty-second field.
    text = HDC_TRY(read_proc("", in_proc, "/stat"));
    uint64_t start = 0;
    if (const char *after_name = std::strrchr(text.data(), ')'))
        std::sscanf(after_name,
                    ") %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s "
                    "%" SCNu64,
                    &start);
    return start << kPidBits | innermost;
}

} // namespace

Result<uint64_t> identify(pid_t pid)
{
    const Result<Fd> process = Fd::create(
        "look the process up", [&] { return static_cast<int>(syscall(SYS_pidfd_open, pid, 0)); });
    // The last two are for the id of a thread.
    if (failed_with(process, ESRCH) || failed_with(process, ENOENT) || failed_with(process, EINVAL))
        return fail(ESRCH, "there is no process %d", pid);
    if (!process)
        return Failure(process.error());

    // Since Linux 6.9 a pidfd's inode is never issued twice.
    struct statfs system{};
    struct stat file{};
    if (fstatfs(process->get(), &system) == 0 && system.f_type == kPidfsMagic &&
        fstat(process->get(), &file) == 0)
        return file.st_ino;
    return identify_by_start_time(*process, pid);
}

} // namespace hdc::membership
