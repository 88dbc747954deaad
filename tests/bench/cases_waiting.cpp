// SPDX-License-Identifier: GPL-2.0 OR MIT
// Ends that share cores or sleep, where spinning would do harm.
#include "bench/transports.hpp"
#include "bench/workloads.hpp"

#include <sys/resource.h>
#include <thread>

namespace bench {
namespace {

constexpr size_t kSmall = 32;
constexpr size_t kPairs = 8;

long sleeps()
{
    rusage usage{};
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_nvcsw;
}

// The iterations are shared out among the pairs, each a thread in either process.
template <class Transport>
Contender many_pairs(std::string name, Work work)
{
    return {std::move(name), [=](const Meeting &meeting) -> Runner {
                std::vector<Runner> pairs;
                for (size_t i = 0; i < kPairs; i++) {
                    Meeting own = meeting;
                    own.name += "-" + std::to_string(i);
                    pairs.push_back(copying<Transport>("", work, kSmall).open(own));
                }
                return [=](Round &round) {
                    std::vector<std::jthread> threads;
                    for (const Runner &pair : pairs)
                        threads.emplace_back([&] {
                            Round share{round.leader, round.iterations / kPairs, false, {}, {}};
                            pair(share);
                        });
                };
            }};
}

// The receiver has to sleep once; any further sleep follows a needless wake-up.
const auto silent = [](auto &transport, void *buffer, Round &round) {
    const long before = sleeps();
    if (round.leader) {
        usleep(300'000);
        send_numbered(transport, buffer, kSmall, 0);
    } else {
        recv_numbered(transport, buffer, kSmall, 0);
        round.add(Metric::wakeups, static_cast<double>(sleeps() - before - 1));
    }
};

const Cases cases([] {
    std::vector<Case> all;
    for (const Work work : {Work::latency, Work::stream}) {
        const std::string kind = work == Work::stream ? "stream" : "ping-pong";
        all.push_back({.name = "one core " + kind,
                       .work = work,
                       .bytes = kSmall,
                       .contenders = {copying<HdcTransport>(kHdc, work, kSmall),
                                      copying<UnixTransport>(kUnix, work, kSmall)},
                       .targets = {speed_up(kHdc, 1.3, kUnix)},
                       .placement = Placement::one_core});
        all.push_back({.name = "8 pairs on 2 cores " + kind,
                       .work = Work::other,
                       .bytes = kSmall,
                       .contenders = {many_pairs<HdcTransport>(kHdc, work),
                                      many_pairs<UnixTransport>(kUnix, work)},
                       .targets = {speed_up(kHdc, 1.3, kUnix)},
                       .placement = Placement::unpinned,
                       .round_ns = 50'000'000,
                       .most_rounds = 9});
    }
    all.push_back({.name = "silent for 300 ms",
                   .work = Work::other,
                   .bytes = kSmall,
                   .contenders = {contender<HdcTransport>(kHdc, kSmall, silent)},
                   .targets = {at_most(kHdc, 0, "", Metric::wakeups)},
                   .iterations = 1,
                   .most_rounds = 3});
    return all;
});

} // namespace
} // namespace bench
