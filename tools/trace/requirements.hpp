// SPDX-License-Identifier: GPL-2.0 OR MIT
#pragma once

#include <optional>
#include <string>

namespace hdcctl {

struct Obstacle {
    std::string problem;
    std::string fix;
};

// What this process or this kernel lacks for the tracer, if anything.
std::optional<Obstacle> obstacle_to_tracing();

bool module_has_tracepoints();

} // namespace hdcctl
