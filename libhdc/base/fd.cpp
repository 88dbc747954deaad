// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "base/fd.hpp"

#include "base/mutex.hpp"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

namespace hdc {
namespace {

constexpr int kStandardCount = 3;

Mutex placeholders_mutex; // guards the next two
unsigned creations;
bool is_placeholder[kStandardCount];

} // namespace

// Like a closed descriptor, one with O_PATH fails every read and write with EBADF.
DescriptorCreation::DescriptorCreation()
{
    pollfd standard[kStandardCount] = {{0, 0, 0}, {1, 0, 0}, {2, 0, 0}};
    const std::lock_guard lock(placeholders_mutex);
    creations++;
    poll(standard, kStandardCount, 0);
    for (const pollfd &each : standard) {
        if (!(each.revents & POLLNVAL) || is_placeholder[each.fd])
            continue;
        if (const int fd = open("/", O_PATH | O_CLOEXEC); fd >= kStandardCount)
            close(fd);
        else if (fd >= 0)
            is_placeholder[fd] = true;
    }
}

DescriptorCreation::~DescriptorCreation()
{
    const std::lock_guard lock(placeholders_mutex);
    if (--creations > 0)
        return;
    // Another thread may have put a file of its own there with dup2().
    for (int fd = 0; fd < kStandardCount; fd++)
        if (std::exchange(is_placeholder[fd], false) && (fcntl(fd, F_GETFL) & O_PATH))
            close(fd);
}

Fd::Fd(int fd, const DescriptorCreation &creation) : fd_(fd)
{
    try {
        creation.close_in_children(fd);
    } catch (...) {
        close(fd);
        throw;
    }
}

void Fd::adopt_all(std::span<const int> fds, std::span<Fd> owners,
                   const DescriptorCreation &creation)
{
    for (size_t i = 0; i < fds.size(); i++) {
        try {
            owners[i] = Fd(fds[i], creation);
        } catch (...) {
            for (const int rest : fds.subspan(i + 1))
                close(rest);
            throw;
        }
    }
}

Fd::~Fd()
{
    if (fd_ < 0 || origin_.inherited())
        return;
    const ForkBarrier barrier;
    barrier.forget(fd_);
    close(fd_);
}

} // namespace hdc
