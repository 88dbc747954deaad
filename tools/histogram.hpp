// SPDX-License-Identifier: GPL-2.0 OR MIT
#pragma once

#include "bpf/histogram.h"
#include "tools/report.hpp"

#include <cmath>

namespace hdcctl {

// Durations in nanoseconds, in constant memory.
class Histogram {
public:
    void add(uint64_t ns)
    {
        data_.buckets[histogram_bucket(ns)]++;
        data_.sum += ns;
        data_.max = std::max<uint64_t>(data_.max, ns);
    }

    void merge(const histogram &other)
    {
        for (size_t bucket = 0; bucket < HISTOGRAM_BUCKETS; bucket++)
            data_.buckets[bucket] += other.buckets[bucket];
        data_.sum += other.sum;
        data_.max = std::max(data_.max, other.max);
    }

    uint64_t count(size_t first_bucket = 0, size_t end_bucket = HISTOGRAM_BUCKETS) const
    {
        uint64_t total = 0;
        for (size_t bucket = first_bucket; bucket < end_bucket; bucket++)
            total += data_.buckets[bucket];
        return total;
    }

    Quantity sum() const { return time_of(data_.sum); }
    Quantity max() const { return time_of(data_.max); }

    Quantity percentile(double percent) const
    {
        const double rank = std::ceil(static_cast<double>(count()) * percent / 100);
        size_t bucket = 0;
        for (uint64_t seen = data_.buckets[0]; static_cast<double>(seen) < rank;)
            seen += data_.buckets[++bucket];
        const auto middle =
            (histogram_bucket_start(bucket) + histogram_bucket_start(bucket + 1)) / 2;
        return time_of(std::min(middle, data_.max));
    }

private:
    histogram data_{};
};

} // namespace hdcctl
