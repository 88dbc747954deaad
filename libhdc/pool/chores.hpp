// SPDX-License-Identifier: GPL-2.0 OR MIT
#pragma once

#include "base/eventfd.hpp"

namespace hdc::pool {

// Work that callers leave to their member's own thread.
class Chores {
public:
    enum Chore : unsigned { sweep_pool = 1, advance_routes = 2, stop = 4 };

    explicit Chores(Fd bell) : bell_(std::move(bell)) {}

    // Costs a system call only if the chore was not due already.
    void request(Chore chore)
    {
        if (!(due_.fetch_or(chore) & chore))
            eventfd_write(bell_.get(), 1);
    }

    bool due(Chore chore) const { return due_.load() & chore; }
    bool take(Chore chore) { return due_.fetch_and(~chore) & chore; }
    void keep(Chore chore) { due_ |= chore; }
    int fd() const { return bell_.get(); }

private:
    Fd bell_;
    std::atomic<unsigned> due_ = 0;
};

} // namespace hdc::pool
