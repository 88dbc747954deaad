// SPDX-License-Identifier: GPL-2.0 OR MIT
#pragma once

#include "base/result.hpp"

#include <csignal>
#include <pthread.h>
#include <system_error>
#include <thread>

namespace hdc {

// The thread has every signal blocked from its start, so that it takes none meant for the program.
template <class Body>
Result<std::thread> start_thread(const char *name, Body body)
{
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    Result<std::thread> thread;
    try {
        thread = std::thread([=] {
            pthread_setname_np(pthread_self(), name);
            body();
        });
    } catch (const std::exception &error) {
        thread = fail(ENOMEM, "cannot start a thread: %s", error.what());
    }
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
    return thread;
}

} // namespace hdc
