// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "membership/identity.hpp"

#include "base/deadline.hpp"
#include "base/text_file.hpp"

#include <cstdio>
#include <cstdlib>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>

namespace hdc::membership {
namespace {

constexpr long kPidfsMagic = 0x50494446;

// A process's pids in the namespace of /proc and in its own; 0 if they cannot be seen.
struct Pids {
    long in_proc = 0;
    long innermost = 0;
    bool nested = false;
};

// Valgrind prints a warning for each call that it does not know.
std::atomic<bool> lacks_pidfd_open;

// A shortage is worth reporting. Any other failure means that the system or a sandbox hides what
// was asked for.
template <class T>
bool is_shortage(const Result<T> &result)
{
    return failed_with(result, EMFILE) || failed_with(result, ENFILE) ||
           failed_with(result, ENOMEM);
}

// Empty if the system has none to give.
Result<Fd> open_pidfd(pid_t pid)
{
    if (lacks_pidfd_open)
        return Fd();
    Result<Fd> process = Fd::create(
        "look the process up", [&] { return static_cast<int>(syscall(SYS_pidfd_open, pid, 0)); });
    if (failed_with(process, ENOSYS))
        lacks_pidfd_open = true;
    if (process || is_shortage(process))
        return process;
    return Fd();
}

uint64_t inode_of(const Fd &process)
{
    struct statfs system{};
    struct stat file{};
    const bool unique = process && fstatfs(process.get(), &system) == 0 &&
                        system.f_type == kPidfsMagic && fstat(process.get(), &file) == 0;
    return unique ? file.st_ino : 0;
}

// A file that is hidden has no lines. A `number` of 0 is left out of the path.
template <class Visit>
Result<> read_proc(const char *before, long number, const char *after, Visit visit)
{
    char path[64];
    std::snprintf(path, sizeof path, "/proc/%s%.0ld%s", before, number, after);
    const Result<> read = find_line(path, std::ref(visit));
    return is_shortage(read) ? read : Result<>();
}

// From a process's status, or from the fdinfo of its pidfd. Not every system has the second line.
Result<Pids> read_pids(const char *before, long number, const char *after)
{
    Pids pids;
    HDC_TRY(read_proc(before, number, after, [&](std::string_view line) {
        if (!line.starts_with("Pid:") && !line.starts_with("NSpid:"))
            return false;
        char *field;
        pids.in_proc = pids.innermost = std::strtol(&line[line.find(':')] + 1, &field, 10);
        for (; *field == '\t'; pids.nested = true)
            pids.innermost = std::strtol(field + 1, &field, 10);
        return line.starts_with("NSpid:");
    }));
    return pids.in_proc > 0 ? pids : Pids{};
}

// /proc may belong to another pid namespace than the caller's, and then `pid` means nothing there.
Result<Pids> find_pids(const Fd &process, pid_t pid)
{
    if (process)
        return read_pids("thread-self/fdinfo/", process.get(), "");
    const Pids own = HDC_TRY(read_pids("self", 0, "/status"));
    if (pid == getpid())
        return own;
    return own.in_proc == getpid() && !own.nested ? read_pids("", pid, "/status") : Pids{};
}

// 0 if it cannot be seen. It is the twenty-second field, and the second may hold anything.
Result<uint64_t> read_start_time(long pid_in_proc)
{
    constexpr int kFieldsAfterName = 20;
    uint64_t start = 0;
    HDC_TRY(read_proc("", pid_in_proc, "/stat", [&](std::string_view line) {
        size_t at = line.rfind(')');
        for (int field = 0; field < kFieldsAfterName && at != line.npos; field++)
            at = line.find(' ', at + 1);
        start = at == line.npos ? 0 : std::strtoull(&line[at], nullptr, 10);
        return false;
    }));
    return start;
}

} // namespace

bool Identity::matches(const Identity &other) const
{
    if (inode != 0 && other.inode != 0)
        return inode == other.inode;
    return pid == other.pid && (!start_is_seen || start <= other.start) &&
           (!other.start_is_seen || other.start <= start);
}

Result<Identity> identify(pid_t pid)
{
    // Unlike kill(), this also refuses the id of a thread.
    if (syscall(SYS_tgkill, pid, pid, 0) < 0 && errno == ESRCH)
        return fail(ESRCH, "there is no process %d", pid);
    Fd process = HDC_TRY(open_pidfd(pid));
    const uint64_t inode = inode_of(process);
    const Pids pids = HDC_TRY(find_pids(process, pid));
    process = {};
    const uint64_t start = pids.in_proc ? HDC_TRY(read_start_time(pids.in_proc)) : 0;
    return Identity{
        .inode = inode,
        .start = start ?: now_ns(CLOCK_BOOTTIME) / (kSecond / sysconf(_SC_CLK_TCK)),
        .pid = static_cast<pid_t>(pids.innermost ?: pid),
        .start_is_seen = start != 0,
    };
}

} // namespace hdc::membership
