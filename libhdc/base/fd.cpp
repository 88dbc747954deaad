// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "base/fd.hpp"

#include <unistd.h>

namespace hdc {

Fd::Fd(int fd, const ForkBarrier &barrier) : fd_(fd)
{
    try {
        barrier.close_in_children(fd);
    } catch (...) {
        close(fd);
        throw;
    }
}

void Fd::adopt_all(std::span<const int> fds, std::span<Fd> owners, const ForkBarrier &barrier)
{
    for (size_t i = 0; i < fds.size(); i++) {
        try {
            owners[i] = Fd(fds[i], barrier);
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
