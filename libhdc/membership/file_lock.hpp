// SPDX-License-Identifier: GPL-2.0 OR MIT
#pragma once

#include "base/fd.hpp"
#include "base/sleep.hpp"

namespace hdc::membership {

// A record lock on a group's memfd. The kernel releases it when its holder dies, in whatever pid
// namespace, and it can be taken before there is a member to record as its owner.
class FileLock {
public:
    enum Purpose { control, reaping, kPurposes };

    static constexpr int64_t kTimeout = 5 * kSecond;

    static Result<FileLock> take(const Fd &file, Purpose purpose, Deadline &deadline);
    FileLock(FileLock &&other) noexcept;
    ~FileLock();

    // Closing any descriptor of a file drops all of the process's locks on it, so this waits until
    // no other membership of this process holds one.
    static void close(Fd file);

private:
    FileLock(int file, Purpose purpose) : file_(file), purpose_(purpose) {}

    int file_;
    Purpose purpose_;
    HoldingLock holding_;
};

// Retries `attempt`, with growing delays, until it gives true. For a holder that cannot wake us.
template <class Attempt>
Result<> poll_for_lock(Attempt attempt, Deadline &deadline)
{
    for (int64_t delay = kMicrosecond; !attempt(); delay = std::min(2 * delay, kMillisecond)) {
        if (deadline.passed())
            return deadline.expired("another member holds a lock of the group; is it stopped?");
        nap(delay);
    }
    return {};
}

} // namespace hdc::membership
