// SPDX-License-Identifier: GPL-2.0 OR MIT
// Traffic that is not one steady size in one direction.
#include "bench/transports.hpp"
#include "bench/workloads.hpp"

#include <thread>

namespace bench {
namespace {

constexpr size_t kSmall = 32;
constexpr size_t kLargestMixed = 300'000;

void busy_for(int64_t ns)
{
    for (const int64_t end = now_ns() + ns; now_ns() < end;) {
    }
}

template <class Body>
Case beside_unix(std::string name, size_t buffer_size, Body body)
{
    return {std::move(name),
            Work::other,
            0,
            {contender<HdcTransport>(kHdc, buffer_size, body),
             contender<UnixTransport>(kUnix, buffer_size, body)}};
}

// Mostly small messages, with a larger one now and then.
size_t mixed_size(size_t i)
{
    constexpr size_t kCommon[] = {1, 57, 32, 200, 16, 1500, 48, 9000};
    const size_t hash = i * 0x9e3779b97f4a7c15 >> 40;
    return hash % 256 == 0 ? kLargestMixed : kCommon[hash / 256 % std::size(kCommon)];
}

const auto mixed_sizes = [](auto &transport, void *buffer, Round &round) {
    pour(
        round, [&](size_t i) { send_numbered(transport, buffer, mixed_size(i), i); },
        [&](size_t i) { recv_numbered(transport, buffer, mixed_size(i), i); });
};

// An iteration is a burst and its acknowledgement; the gap is not counted.
const auto bursts = [](auto &transport, void *buffer, Round &round) {
    constexpr size_t kBurst = 100;
    constexpr int64_t kGap = 200'000;
    int64_t spent = 0;
    for (size_t i = 0; i < round.iterations; i++) {
        if (round.leader) {
            busy_for(kGap);
            spent -= now_ns();
            for (size_t n = 0; n < kBurst; n++)
                send_numbered(transport, buffer, kSmall, n);
            recv_numbered(transport, buffer, kSmall, i);
            spent += now_ns();
        } else {
            for (size_t n = 0; n < kBurst; n++)
                recv_numbered(transport, buffer, kSmall, n);
            send_numbered(transport, buffer, kSmall, i);
        }
    }
    round.add(Metric::time, static_cast<double>(spent) / static_cast<double>(round.iterations));
};

// Each end keeps a window of messages in flight; an iteration is one message each way.
const auto both_directions = [](auto &transport, void *buffer, Round &round) {
    constexpr size_t kWindow = 128;
    for (size_t i = 0; i < round.iterations + kWindow; i++) {
        if (i < round.iterations)
            send_numbered(transport, buffer, kSmall, i);
        if (i >= kWindow)
            recv_numbered(transport, buffer, kSmall, i - kWindow);
    }
};

const auto slow_reader = [](auto &transport, void *buffer, Round &round) {
    pour(
        round, [&](size_t i) { send_numbered(transport, buffer, kSmall, i); },
        [&](size_t i) {
            recv_numbered(transport, buffer, kSmall, i);
            busy_for(1000);
        });
};

const auto four_senders = [](auto &transport, void *buffer, Round &round) {
    constexpr size_t kThreads = 4;
    const size_t each = round.iterations / kThreads;
    if (!round.leader) {
        for (size_t i = 0; i < each * kThreads; i++)
            recv_numbered(transport, buffer, kSmall, 1);
        return;
    }
    std::vector<std::jthread> senders;
    for (size_t thread = 0; thread < kThreads; thread++)
        senders.emplace_back([&] {
            std::byte message[kSmall];
            for (size_t i = 0; i < each; i++)
                send_numbered(transport, message, kSmall, 1);
        });
};

const Cases cases([] {
    std::vector<Case> all{beside_unix("pattern: mixed sizes", kLargestMixed, mixed_sizes),
                          beside_unix("pattern: bursts of 100", kSmall, bursts),
                          beside_unix("pattern: both directions", kSmall, both_directions),
                          beside_unix("pattern: reader takes 1 us", kSmall, slow_reader),
                          beside_unix("pattern: four sending threads", kSmall, four_senders)};
    all.back().placement = Placement::unpinned;
    all.back().round_ns = 20'000'000;
    return all;
});

} // namespace
} // namespace bench
