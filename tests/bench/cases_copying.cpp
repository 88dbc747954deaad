// SPDX-License-Identifier: GPL-2.0 OR MIT
// The plain C calls beside every peer, on round sizes and on awkward ones.
#include "bench/peers.hpp"
#include "bench/transports.hpp"
#include "bench/workloads.hpp"

namespace bench {
namespace {

constexpr size_t kSizes[] = {1,    32,        57,      200,  1500,      4 * kKiB,
                             9000, 64 * kKiB, 300'000, kMiB, 35'000'000};

// Around the places where a message changes its path. Only the raw limit runs beside these.
constexpr size_t kMoreStreamSizes[] = {64, 128, 256, 511, 512, 16 * kKiB, 4 * kMiB};

std::vector<Target> targets(Work work, size_t size)
{
    if (work == Work::latency && size == 32)
        return {at_most(kHdc, 1.2, kRaw), at_most(kHdc, 1, kUcx)};
    if (work == Work::latency)
        return {};
    const double share = size <= 16 * kKiB ? 0.75 : size <= 4 * kMiB ? 0.85 : 0.55;
    std::vector<Target> all{speed_up(kHdc, share, kRaw)};
    if (size == 32 || size == 64 * kKiB || size == kMiB)
        all.push_back(speed_up(kHdc, size == 32 ? 5 : 3, kUcx));
    return all;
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
    for (const size_t size : kMoreStreamSizes)
        all.push_back({"stream " + size_name(size), Work::stream, size,
                       join({{copying<HdcTransport>(kHdc, Work::stream, size)},
                             raw_limit(Work::stream, size)}),
                       targets(Work::stream, size)});
    return all;
});

} // namespace
} // namespace bench
