// SPDX-License-Identifier: GPL-2.0 OR MIT
#pragma once

#include "base/result.hpp"

#include <functional>
#include <pthread.h>

namespace hdc {

// A thread that the library starts. It has every signal blocked from its start, so that it takes
// none meant for the program. Unless it is joined, it may run for as long as the process.
class Thread {
public:
    // mlockall() locks all of a stack. A small one is enough for the library and a log callback.
    enum class Stack { small, usual };

    static Result<Thread> start(const char *name, Stack stack, std::function<void()> body);

    // Call one of these, once. Neither is a cancellation point.
    void join() const;
    void detach() const { pthread_detach(handle_); }

private:
    pthread_t handle_{};
};

// Keeps a plugin that holds the static library from being unloaded, since a thread will run its
// code. It takes the dynamic linker's lock, so hold no other.
void stay_loaded();

} // namespace hdc
