// SPDX-License-Identifier: GPL-2.0 OR MIT
#pragma once

#include "base/cancel.hpp"
#include "base/result.hpp"
#include "base/thread_registry.hpp"

#include <atomic>

namespace hdc {

// Fork handlers are installed at load time, ahead of a static program's own constructors. A first
// use could race another thread's fork, and leave the child waiting for it for ever.
constexpr int kFirstConstructor = 101;

// Remembers which process made an object. A forked child inherits the object's bytes, but neither
// its descriptors nor its mappings.
class Origin {
public:
    bool inherited() const { return generation_ != current_.load(std::memory_order_relaxed); }

    Result<> check() const
    {
        if (inherited()) [[unlikely]]
            return fail_plainly(EBADF, "the handle belongs to the process that forked this one");
        return {};
    }

private:
    friend class ForkBarrier;
    static inline std::atomic<unsigned> current_;
    unsigned generation_ = current_.load(std::memory_order_relaxed);
};

// Holds off fork() while a descriptor is between the kernel's table and the list of those that a
// child closes. It holds off cancellation too. Never hold one across a sleep.
class ForkBarrier {
public:
    ForkBarrier();
    ~ForkBarrier();
    ForkBarrier(const ForkBarrier &) = delete;
    ForkBarrier &operator=(const ForkBarrier &) = delete;

    void close_in_children(int fd) const;
    void forget(int fd) const noexcept;

private:
    [[gnu::constructor(kFirstConstructor)]] static void install();
    static void in_child();

    NoCancel no_cancel_;
    HoldingLock holding_;
};

} // namespace hdc
