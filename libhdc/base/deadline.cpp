// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "base/deadline.hpp"

#include <poll.h>

namespace hdc {

Failure interrupted()
{
    return fail_plainly(EINTR, "a signal interrupted the wait");
}

Result<bool> poll_until(std::span<pollfd> descriptors, Deadline &deadline)
{
    const timespec limit = to_timespec(deadline.unlimited() ? 0 : deadline.remaining_ns());
    const int ready = ppoll(descriptors.data(), descriptors.size(),
                            deadline.unlimited() ? nullptr : &limit, nullptr);
    if (ready < 0)
        return errno == EINTR ? interrupted() : fail_system("poll");
    return ready > 0;
}

Result<bool> await_readable(int fd, Deadline &deadline)
{
    pollfd watched{.fd = fd, .events = POLLIN, .revents = 0};
    return poll_until({&watched, 1}, deadline);
}

} // namespace hdc
