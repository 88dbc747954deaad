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

int64_t cpu_ns()
{
    timespec used{};
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used);
    return used.tv_sec * 1'000'000'000 + used.tv_nsec;
}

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

const auto paced = [](auto &transport, void *, Round &round) {
    const int64_t cpu_before = cpu_ns();
    std::vector<int64_t> delays;
    for (size_t i = 0; i < round.iterations; i++) {
        int64_t sent_at[kSmall / sizeof(int64_t)] = {};
        if (round.leader) {
            usleep(1000);
            sent_at[0] = now_ns();
            transport.send(sent_at, kSmall);
        } else {
            transport.recv(sent_at, kSmall);
            delays.push_back(now_ns() - sent_at[0]);
        }
    }
    round.add(Metric::cpu,
              static_cast<double>(cpu_ns() - cpu_before) / static_cast<double>(round.iterations));
    std::ranges::sort(delays);
    if (!round.leader)
        round.add(Metric::time, static_cast<double>(delays[delays.size() / 2]));
};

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
    all.push_back({.name = "one message a millisecond",
                   .work = Work::other,
                   .bytes = kSmall,
                   .contenders = {contender<HdcTransport>(kHdc, 0, paced),
                                  contender<UnixTransport>(kUnix, 0, paced)},
                   .targets = {at_most(kHdc, 1.1, kUnix), at_most(kHdc, 2, kUnix, Metric::cpu)},
                   .iterations = 60});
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
