// SPDX-License-Identifier: GPL-2.0 OR MIT
#pragma once

#include <atomic>
#include <cstddef>

namespace hdc::test {

// Makes the one allocation or system call fail at which it reaches zero.
class Countdown {
public:
    bool strikes() { return running && left-- == 0; }

    void start(size_t spared)
    {
        left = static_cast<int>(spared);
        running = true;
    }

    void stop() { running = false; }

    std::atomic<bool> running = false;
    std::atomic<int> left = -1;
};

// Counts this thread's uses of `new`, the library's too, in a suite that links countdown.cpp.
extern constinit thread_local Countdown heap;

} // namespace hdc::test
