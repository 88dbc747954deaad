// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "tools/commands.hpp"
#include "tools/library.hpp"
#include "tools/report.hpp"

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
        if (format == Format::json)
            print(to_json(
                {{"pid", pid}, {"messages", sent.messages}, {"echoed", bytes}, {"ended", reason}}));
        else
            print(fmt::format("pid {}: echoed {} messages, {}; {}\n", to_text(pid), sent.messages,
                              to_text(bytes), reason));
    }

    hdc::Session session_;
    std::atomic<bool> finished_ = false;
    std::thread thread_;
};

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

} // namespace hdcctl
