// SPDX-License-Identifier: GPL-2.0 OR MIT
// The plain C calls beside every peer, on round sizes and on awkward ones.
#include "bench/peers.hpp"
#include "bench/transports.hpp"
#include "bench/workloads.hpp"

namespace bench {
namespace {

constexpr size_t kSizes[] = {1,    32,        57,      200,  1500,      4 * kKiB,
                             9000, 64 * kKiB, 300'000, kMiB, 35'000'000};

std::vector<Target> targets(Work work, size_t size)
{
    if (work == Work::latency && size == 32)
        return {at_most(kHdc, 1.1, kRaw), at_most(kHdc, 1, kUcx)};
    if (work == Work::latency)
        return {};
    if (size == 32)
        return {speed_up(kHdc, 5, kUcx), speed_up(kHdc, 0.7, kRaw)};
    if (size == 4 * kKiB)
        return {speed_up(kHdc, 0.85, kRaw)};
    if (size == 64 * kKiB || size == kMiB)
        return {speed_up(kHdc, 0.85, kRaw), speed_up(kHdc, 3, kUcx)};
    return {};
}

const Cases cases([] {
    std::vector<Case> all;
    for (const Work work : {Work::stream, Work::latency}) {
        for (const size_t size : kSizes) {
            all.push_back({(work == Work::stream ? "stream " : "ping-pong ") + size_name(size),
                           work, size,
                           join({{copying<HdcTransport>(kHdc, work, size)},
                                 raw_limit(work, size),
                                 ucx(work, size),
                                 iceoryx_copying(work, size),
                                 size == 32 ? zeromq(work, size) : Contenders{},
                                 {copying<UnixTransport>(kUnix, work, size)}}),
                           targets(work, size)});
            all.back().most_rounds = size > kMiB ? 7 : SIZE_MAX;
        }
    }
    return all;
});

} // namespace
} // namespace bench
