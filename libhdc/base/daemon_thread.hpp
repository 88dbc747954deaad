// SPDX-License-Identifier: GPL-2.0 OR MIT
#pragma once

#include "base/thread.hpp"

namespace hdc {

// Starts a Thread with a small stack that does not keep the process alive: once the program's last
// own thread has ended, the process exits with status 0, as it would without the library.
Result<Thread> start_daemon_thread(const char *name, std::function<void()> body);

} // namespace hdc
