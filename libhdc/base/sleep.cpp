// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "base/sleep.hpp"

#include "base/cancel.hpp"

#include <climits>
#include <linux/futex.h>
#include <optional>
#include <poll.h>
#include <sys/syscall.h>
#include <unistd.h>

namespace hdc {

Failure interrupted()
{
    return fail_plainly(EINTR, "a signal interrupted the wait");
}

Result<bool> poll_until(std::span<pollfd> descriptors, Deadline &deadline)
{
    std::optional<NoCancel> no_cancel;
    if (deadline.immediate())
        no_cancel.emplace();
    const timespec limit = to_timespec(deadline.unlimited() ? 0 : deadline.remaining_ns());
    const int ready = ppoll(descriptors.data(), descriptors.size(),
                            deadline.unlimited() ? nullptr : &limit, nullptr);
    if (ready < 0)
        return errno == EINTR ? interrupted() : fail_system("poll");
    return ready > 0;
}

Result<bool> await_readable(int fd, Deadline &deadline)
{
    pollfd request{.fd = fd, .events = POLLIN, .revents = 0};
    return poll_until({&request, 1}, deadline);
}

// Even an endless wait gets a limit, without which SA_RESTART would hide a signal.
Result<> futex_wait(const std::atomic<uint32_t> &word, uint32_t seen, Deadline &deadline)
{
    const timespec limit = to_timespec(deadline.remaining_ns());
    if (cancellable_syscall(SYS_futex, reinterpret_cast<long>(&word), FUTEX_WAIT, seen,
                            reinterpret_cast<long>(&limit)) < 0 &&
        errno == EINTR)
        return interrupted();
    return {};
}

void futex_wake_all(const std::atomic<uint32_t> &word)
{
    syscall(SYS_futex, &word, FUTEX_WAKE, INT_MAX);
}

// The stack may unwind from any instruction here, which is safe only in a function without
// cleanups. Inlining or TSan would add some.
__attribute__((noinline, no_sanitize("thread"))) long
cancellable_syscall(long number, long first, long second, long third, long fourth)
{
    int type;
    // NOLINTNEXTLINE(concurrency-thread-canceltype-asynchronous,cert-pos47-c)
    pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, &type);
    const long result = syscall(number, first, second, third, fourth);
    pthread_setcanceltype(type, nullptr);
    return result;
}

void nap(int64_t duration_ns)
{
    const NoCancel no_cancel;
    timespec left = to_timespec(duration_ns);
    while (nanosleep(&left, &left) < 0 && errno == EINTR) {
    }
}

} // namespace hdc
