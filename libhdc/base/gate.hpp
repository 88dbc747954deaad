// SPDX-License-Identifier: GPL-2.0 OR MIT
#pragma once

#include "base/cpu.hpp"
#include "base/fork.hpp"
#include "base/tls.hpp"

#include <mutex>

namespace hdc {

// A thread holds at most one gate of each level, and takes them in this order.
enum class GateLevel { outer, middle, inner };

// Where a thread shows which gates it is inside without their mutex. Seats are reused and never
// freed, so a gate may point to that of a thread which has gone.
struct alignas(kFalseSharingRange) Seat {
    std::atomic<const void *> inside[3];
    Seat *next_free;
};

HDC_QUICK_TLS extern constinit thread_local Seat *this_seat;

// The part of a gate that does not depend on its level.
class GateBias {
protected:
    void lock_and_revoke(GateLevel level);

    std::atomic<const Seat *> owner_ = nullptr;
    std::mutex mutex_;

private:
    void revoke(GateLevel level);
    void consider_bias();

    const Seat *last_ = nullptr;
    unsigned streak_ = 0;
    unsigned streak_needed_ = 64;
};

// A lock that costs a regular user two plain stores. It becomes biased to a thread that takes it
// many times in a row; any other thread takes the bias back with a membarrier. A forked child owns
// no gate, and must check the Origin of an object before it locks one.
template <GateLevel level>
class Gate : GateBias {
public:
    // Gets in only if the gate is biased to this thread.
    class Shortcut {
    public:
        [[gnu::always_inline]] explicit Shortcut(const Gate &gate)
        {
            const Seat *seat = mark(static_cast<const GateBias *>(&gate));
            // The membarrier in revoke() makes this a full fence when it matters.
            compiler_fence();
            entered_ = gate.owner_.load(std::memory_order_relaxed) == seat;
            compiler_fence();
        }

        [[gnu::always_inline]] ~Shortcut() { mark(nullptr); }
        Shortcut(const Shortcut &) = delete;
        Shortcut &operator=(const Shortcut &) = delete;

        explicit operator bool() const { return entered_; }

    private:
        friend Gate;

        // Pairs with the acquire load in revoke().
        [[gnu::always_inline]] static Seat *mark(const void *gate)
        {
            Seat *seat = this_seat;
            seat->inside[static_cast<int>(level)].store(gate, std::memory_order_release);
            return seat;
        }

        bool entered_;
    };

    class Lock {
    public:
        [[gnu::always_inline]] explicit Lock(Gate &gate) : gate_(gate), shortcut_(gate)
        {
            if (!shortcut_) [[unlikely]] {
                Shortcut::mark(nullptr);
                gate.lock_and_revoke(level);
            }
        }

        [[gnu::always_inline]] ~Lock()
        {
            if (!shortcut_) [[unlikely]]
                gate_.mutex_.unlock();
        }

    private:
        Gate &gate_;
        Shortcut shortcut_;
    };
};

} // namespace hdc
