// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "membership/file_lock.hpp"

#include "base/fork.hpp"

#include <fcntl.h>
#include <pthread.h>
#include <tuple>

namespace hdc::membership {
namespace {

// Record locks belong to a process, so these flags exclude its other threads. The stores that clear
// one pair with the exchange in try_lock_in_process().
std::atomic<bool> in_use[FileLock::kPurposes];

void unlock_all_in_process()
{
    for (std::atomic<bool> &flag : in_use)
        flag.store(false);
}

[[gnu::constructor(kFirstConstructor)]] void unlock_in_children()
{
    pthread_atfork(nullptr, nullptr, unlock_all_in_process);
}

bool try_lock_in_process(int purpose)
{
    return !in_use[purpose].exchange(true);
}

bool set_lock(int file, FileLock::Purpose purpose, short type)
{
    flock range{.l_type = type, .l_whence = SEEK_SET, .l_start = purpose, .l_len = 1, .l_pid = 0};
    return fcntl(file, F_SETLK, &range) == 0;
}

} // namespace

Result<FileLock> FileLock::take(const Fd &file, Purpose purpose, Deadline &deadline)
{
    const HoldingLock holding;
    const auto attempt = [&] {
        if (!try_lock_in_process(purpose))
            return false;
        const bool locked = set_lock(file.get(), purpose, F_WRLCK);
        in_use[purpose].store(locked);
        return locked;
    };
    HDC_TRY(poll_for_lock(attempt, deadline));
    return FileLock(file.get(), purpose);
}

FileLock::FileLock(FileLock &&other) noexcept
    : file_(std::exchange(other.file_, -1)), purpose_(other.purpose_)
{
}

FileLock::~FileLock()
{
    if (file_ < 0)
        return;
    set_lock(file_, purpose_, F_UNLCK);
    in_use[purpose_].store(false);
}

void FileLock::close(Fd file)
{
    if (!file)
        return;
    const HoldingLock holding;
    Deadline never(-1);
    for (const Purpose purpose : {reaping, control})
        std::ignore = poll_for_lock([&] { return try_lock_in_process(purpose); }, never);
    file = {};
    unlock_all_in_process();
}

} // namespace hdc::membership
