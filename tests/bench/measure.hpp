// SPDX-License-Identifier: GPL-2.0 OR MIT
#pragma once

#include "bench/bench.hpp"

#include <array>

namespace bench {

// Whether the two cores shared a cache during a round. Only pinned pairs are tagged.
enum class Distance { near, far, untagged, changed };

using Figures = std::array<double, static_cast<size_t>(Metric::count)>;

struct RoundResult {
    static constexpr size_t kMostContenders = 24;

    Distance distance;
    std::array<Figures, kMostContenders> figures; // NaN where not measured
};

// Runs a case in two fresh processes. Empty if either failed.
std::vector<RoundResult> measure(const Case &work, size_t rounds);

} // namespace bench
