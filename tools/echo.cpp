// SPDX-License-Identifier: GPL-2.0 OR MIT
// The echo and ping commands.
#include "tools/backend.hpp"
#include "tools/commands.hpp"
#include "tools/histogram.hpp"
#include "tools/library.hpp"
#include "tools/text.hpp"

#include <atomic>
#include <fmt/core.h>
#include <list>
#include <thread>

namespace hdcctl {
namespace {

// Keeps a lack of descriptors or memory from becoming a busy loop.
constexpr int64_t kPauseAfterFailure = 200 * kMillisecond;

// Sends a client's messages back, on a thread of its own so that it holds up no other client.
class Echoer {
public:
    Echoer(hdc::Session session, Format format)
        : session_(std::move(session)), thread_([this, format] { serve(format); })
    {
    }

    ~Echoer()
    {
        session_.shutdown();
        thread_.join();
    }

    bool finished() const { return finished_; }

private:
    void serve(Format format)
    {
        for (;;) {
            const hdc::Result<hdc::View> message = session_.recv_view();
            if (!message || !session_.send(message->bytes()))
                break;
        }
        const std::string reason = hdc_last_error();
        session_.shutdown();
        session_.trim();
        try {
            report(reason, format);
        } catch (const std::exception &error) {
            complain(error.what());
        }
        finished_ = true;
    }

    void report(const std::string &reason, Format format) const
    {
        const Value pid = known_id(session_.info().peer.pid);
        const hdc_direction_stats sent = session_.stats().own.send;
        const Quantity bytes = size_of(sent.bytes);
        print(format == Format::json
                  ? to_json({{"pid", pid},
                             {"messages", sent.messages},
                             {"echoed", bytes},
                             {"ended", reason}})
                  : fmt::format("pid {}: echoed {} messages, {}; {}\n", to_text(pid), sent.messages,
                                to_text(bytes), reason));
    }

    hdc::Session session_;
    std::atomic<bool> finished_ = false;
    std::thread thread_;
};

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

int run_echo(const std::string &name, Format format)
{
    const Interrupts interrupts;
    hdc::Listener listener = listen_on(name, any_message_size());
    complain(fmt::format("echoing on \"{}\"; Ctrl-C ends it", name));
    std::list<Echoer> clients;
    for (;;) {
        try {
            std::optional<hdc::Session> session = accept_until(listener, interrupts.fd());
            if (!session)
                return EXIT_SUCCESS;
            clients.emplace_back(std::move(*session), format);
        } catch (const std::runtime_error &error) {
            complain(error.what());
            interrupts.arrive_within(kPauseAfterFailure);
        }
        clients.remove_if([](const Echoer &client) { return client.finished(); });
    }
}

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
