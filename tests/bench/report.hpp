// SPDX-License-Identifier: GPL-2.0 OR MIT
#pragma once

#include "bench/measure.hpp"

#include <memory>

namespace bench {

// Turns rounds into medians and verdicts, as text and as JSON.
class Report {
public:
    Report();
    ~Report();

    // Each prints the case's figures.
    void add(const Case &work, const std::vector<RoundResult> &rounds);
    void add_saved(const std::string &path);

    void print_targets() const;
    void save(const std::string &path) const;

private:
    struct Document;
    std::unique_ptr<Document> document_;
};

} // namespace bench
