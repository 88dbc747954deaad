// SPDX-License-Identifier: GPL-2.0 OR MIT
// The demo and bench commands.
#include "tools/backend.hpp"
#include "tools/commands.hpp"
#include "tools/measure.hpp"

#include <fmt/core.h>
#include <unistd.h>

namespace hdcctl {
namespace {

constexpr size_t kLargestChecked = 4 << 20;
constexpr int64_t kRunTime = 250 * kMillisecond;
constexpr const char *kLegend =
    "P50 and P99 are one-way latencies; the rates are of a one-way stream.\n";
constexpr const char *kPeriodicLegend =
    "Here the reader blocks between messages, and libhdc wakes it just before each.\n"
    "CPU is the reader's time for each message.\n";

struct Checked {
    uint64_t messages = 0;
    uint64_t bytes = 0;
};

void echo_for_ever(hdc::Session &session)
{
    for (;;)
        must(session.send(must(session.recv_view(), "receive").bytes()), "send");
}

// Each message is a different slice of the same noise.
Checked check_echoes(hdc::Session &session)
{
    std::vector<uint64_t> words(2 * kLargestChecked / sizeof(uint64_t));
    uint64_t state = 1;
    for (uint64_t &word : words)
        word = state = state * 6364136223846793005 + 1442695040888963407;
    const std::span noise = std::as_bytes(std::span(words));

    Checked checked;
    for (size_t size = 0;; size = std::min(size + size / 16 + 1, kLargestChecked)) {
        const std::span message = noise.subspan(checked.messages, size);
        must(session.send(message), "send");
        const hdc::View echo = must(session.recv_view(), "receive");
        if (!same_bytes(echo.bytes(), message))
            throw std::runtime_error(fmt::format("a message of {} bytes came back changed", size));
        checked.messages++;
        checked.bytes += size;
        if (size == kLargestChecked)
            return checked;
    }
}

Quantity time_to_notice_death(SessionWithChild &pair)
{
    const int64_t start = now_ns();
    kill(pair.child.pid(), SIGKILL);
    const hdc::Result<size_t> outcome = pair.session.next_size();
    const int64_t noticed = now_ns();
    if (outcome || outcome.error() != std::errc::connection_reset)
        throw std::runtime_error("the peer's death was not reported as ECONNRESET");
    return time_of(noticed - start);
}

} // namespace

int run_demo(Format format)
{
    const auto tell = [&](const std::string &text) { print(format == Format::text ? text : ""); };

    SessionWithChild pair = SessionWithChild::start({}, echo_for_ever);
    const uint32_t backend = pair.session.info().backend;
    tell(fmt::format("Processes {} and {} are connected through the {} back end ({}).\n", getpid(),
                     pair.child.pid(), backend_name(backend),
                     backend == HDC_BACKEND_KMOD ? "the kernel module" : "no module needed"));

    const Checked checked = check_echoes(pair.session);
    tell(fmt::format("{} messages of 0 B to {} went there and back, every byte checked.\n\n",
                     checked.messages, to_text(size_of(kLargestChecked))));

    Table speed = measure_beside_unix(32, kRunTime);
    for (Record &row : measure_beside_unix(64 << 10, kRunTime))
        speed.push_back(std::move(row));
    tell(to_columns(speed) + kLegend);

    const Table periodic = measure_periodic_beside_unix(kMillisecond, 400);
    tell('\n' + to_columns(periodic) + kPeriodicLegend);

    const Quantity notice = time_to_notice_death(pair);
    tell(fmt::format("\nSIGKILL to process {}: the receive failed with ECONNRESET after {}.\n",
                     pair.child.pid(), to_text(notice)));

    if (format == Format::json)
        print(to_json({{"backend", backend_name(backend)},
                       {"checked_messages", checked.messages},
                       {"checked", size_of(checked.bytes)},
                       {"speed", speed},
                       {"periodic", periodic},
                       {"death_notice", notice}}));
    return EXIT_SUCCESS;
}

int run_bench(const BenchOptions &options, Format format)
{
    Table speed;
    for (const uint64_t size : options.sizes)
        for (Record &row : measure_beside_unix(size, options.duration_ns))
            speed.push_back(std::move(row));
    if (format == Format::json)
        print(to_json({{"speed", speed}}));
    else
        print(to_columns(speed) + kLegend);
    return EXIT_SUCCESS;
}

} // namespace hdcctl
