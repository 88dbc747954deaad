// SPDX-License-Identifier: GPL-2.0 OR MIT
#pragma once

#include "base/sleep.hpp"

#include <climits>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

namespace hdc::membership {

// Lets threads of any member sleep until a condition may have changed. The word is odd while
// somebody may be asleep.
class EventCount {
public:
    // Call this, test the condition, and only then call wait(). Pairs with has_waiters(): either
    // the waker sees the odd word, or the waiter sees the new condition.
    uint32_t prepare_wait() { return word_.fetch_or(1) | 1; }

    Result<> wait(uint32_t epoch, Deadline &deadline) const
    {
        return futex_wait(word_, epoch, deadline);
    }

    bool has_waiters() const { return word_.load() & 1; }

    // Change the condition first, with a sequentially consistent write. The kernel advances the
    // word and wakes in one step, so a waker that is stopped cannot hide sleepers from the next.
    void notify()
    {
        if (has_waiters())
            syscall(SYS_futex, &word_, FUTEX_WAKE_OP, INT_MAX, 0, &word_,
                    FUTEX_OP(FUTEX_OP_ADD, 1, FUTEX_OP_CMP_EQ, 0));
    }

    // Sleeps until `attempt`, which returns a Result<bool>, gives true or fails.
    template <class Attempt>
    Result<> await(Attempt attempt, Deadline &deadline, const char *timeout_message)
    {
        for (;;) {
            const uint32_t epoch = prepare_wait();
            if (HDC_TRY(attempt()))
                return {};
            if (deadline.passed())
                return deadline.expired(timeout_message);
            HDC_TRY(wait(epoch, deadline));
        }
    }

private:
    std::atomic<uint32_t> word_;
};

} // namespace hdc::membership
