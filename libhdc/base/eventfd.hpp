// SPDX-License-Identifier: GPL-2.0 OR MIT
#pragma once

#include "base/fd.hpp"

#include <sys/eventfd.h>

namespace hdc {

inline Result<Fd> create_eventfd()
{
    return Fd::create("create an eventfd", [] { return eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK); });
}

inline void signal_eventfd(int eventfd)
{
    const NoCancel no_cancel;
    eventfd_write(eventfd, 1);
}

} // namespace hdc
