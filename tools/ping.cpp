// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "tools/backend.hpp"
#include "tools/commands.hpp"
#include "tools/histogram.hpp"
#include "tools/library.hpp"

#include <fmt/core.h>

namespace hdcctl {
namespace {

// The round trip's time.
int64_t ping_once(hdc::Session &session, std::span<const std::byte> message, hdc::Timeout timeout)
{
    const int64_t start = now_ns();
    must(session.send(message, timeout), "send");
    const hdc::View reply = must(session.recv_view(timeout), "receive the reply");
    const int64_t end = now_ns();
    if (!same_bytes(reply.bytes(), message))
        throw std::runtime_error("the reply differs from the message");
    return end - start;
}

void summarize(const Histogram &round_trips, const PingOptions &options,
               const hdc_session_info &info, Format format)
{
    const Record summary = {{"name", options.name},
                            {"backend", backend_name(info.backend)},
                            {"pid", known_id(info.peer.pid)},
                            {"size", size_of(options.size)},
                            {"replies", round_trips.count()},
                            {"p50", round_trips.percentile(50)},
                            {"p99", round_trips.percentile(99)},
                            {"max", round_trips.max()}};
    print(format == Format::json ? to_json(summary) : to_columns({summary}));
}

} // namespace

int run_ping(const PingOptions &options, Format format)
{
    hdc::Session session = connect_to(options.name, options.timeout_ns, options_for(options.size));
    const Interrupts interrupts;
    std::vector<std::byte> message(options.size);
    for (size_t index = 0; index < message.size(); index++)
        message[index] = static_cast<std::byte>(index % 251);

    Histogram round_trips;
    int status = EXIT_SUCCESS;
    try {
        uint64_t number = 0;
        do {
            number++;
            std::copy_n(reinterpret_cast<const std::byte *>(&number),
                        std::min(sizeof number, message.size()), message.begin());
            const int64_t ns = ping_once(session, message, hdc::Timeout(options.timeout_ns));
            round_trips.add(ns);
            if (format == Format::text && !options.quiet)
                print(fmt::format("reply {}: {} there and back\n", number, to_text(time_of(ns))));
        } while (number != options.count && !interrupts.arrive_within(options.interval_ns));
    } catch (const std::runtime_error &error) {
        complain(error.what());
        status = EXIT_FAILURE;
    }
    summarize(round_trips, options, session.info(), format);
    return status;
}

} // namespace hdcctl
