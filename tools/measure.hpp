// SPDX-License-Identifier: GPL-2.0 OR MIT
#pragma once

#include "tools/child.hpp"
#include "tools/library.hpp"
#include "tools/report.hpp"

namespace hdcctl {

// A session with a child process, which runs `serve` on its end.
struct SessionWithChild {
    static SessionWithChild start(const hdc::Options &options,
                                  const std::function<void(hdc::Session &)> &serve);

    Child child;
    hdc::Session session;
};

// One-way latency and streaming rate between this process and a child: a row for libhdc and one for
// AF_UNIX. Each of the four runs lasts about `duration_ns`.
Table measure_beside_unix(size_t message_size, int64_t duration_ns);

// The same rows for `count` messages on a clock: their latency, and the reader's CPU time for each.
Table measure_periodic_beside_unix(int64_t period_ns, size_t count);

} // namespace hdcctl
