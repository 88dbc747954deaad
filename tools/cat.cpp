// SPDX-License-Identifier: GPL-2.0 OR MIT
// Each direction is a stream of messages, and an empty one stands for the end of its input.
#include "tools/commands.hpp"
#include "tools/library.hpp"
#include "tools/report.hpp"

#include <atomic>
#include <fcntl.h>
#include <sys/eventfd.h>
#include <thread>
#include <unistd.h>

namespace hdcctl {
namespace {

constexpr int kPieceSize = 256 << 10;
constexpr int kPipeSize = 1 << 20;

// Copies standard input to a session and the session to standard output, both at once.
class Relay {
public:
    explicit Relay(hdc::Session &session) : session_(session) {}

    void run()
    {
        if (!stop_reading_)
            fail_system("create an eventfd");
        std::thread sender([this] { guard(&Relay::send_input); });
        guard(&Relay::receive_output);
        eventfd_write(stop_reading_.get(), 1);
        sender.join();
        if (failure_)
            std::rethrow_exception(failure_);
    }

private:
    // The first failure ends both directions.
    void guard(void (Relay::*direction)())
    {
        try {
            (this->*direction)();
        } catch (const std::exception &) {
            if (!failed_.exchange(true))
                failure_ = std::current_exception();
            if (session_.alive())
                session_.shutdown();
        }
    }

    void end_direction()
    {
        if (--open_directions_ == 0)
            session_.shutdown();
    }

    void send_input()
    {
        std::vector<std::byte> piece(
            std::min<size_t>(kPieceSize, session_.info().max_message_size));
        while (await_readable({STDIN_FILENO, stop_reading_.get()}) == 0) {
            const ssize_t size = read(STDIN_FILENO, piece.data(), piece.size());
            if (size > 0) {
                must(session_.send(std::span(piece).first(size)), "send");
            } else if (size == 0) {
                // A peer that has gone misses nothing by this.
                std::ignore = session_.send({});
                return end_direction();
            } else if (errno != EAGAIN) {
                fail_system("read the input");
            }
        }
    }

    void receive_output()
    {
        for (bool ended = false;;) {
            hdc::Result<hdc::View> next = session_.recv_view();
            if (!next && (next.error() == std::errc::broken_pipe || open_directions_ == 0))
                return check_all_was_read(next.error());
            const hdc::View message = must(std::move(next), "receive");
            if (!message.bytes().empty()) {
                write_all(STDOUT_FILENO, message.bytes().data(), message.bytes().size());
            } else if (!std::exchange(ended, true)) {
                close(STDOUT_FILENO);
                end_direction();
            }
        }
    }

    void check_all_was_read(std::error_code ending) const
    {
        const hdc_session_stats stats = session_.stats();
        if (ending == std::errc::broken_pipe && stats.peer.recv.bytes < stats.own.send.bytes)
            throw std::runtime_error("the peer closed the session before it had read everything");
    }

    hdc::Session &session_;
    const Descriptor stop_reading_{eventfd(0, EFD_CLOEXEC)};
    std::atomic<int> open_directions_ = 2;
    std::atomic<bool> failed_ = false;
    std::exception_ptr failure_;
};

hdc::Session accept_one(const CatOptions &options)
{
    // With the signals held back, a socket file is removed on the way out.
    const Interrupts interrupts;
    hdc::Listener listener = listen_on(options.name);
    if (!await_readable({interrupts.fd(), listener.fd()}, options.timeout_ns))
        throw std::runtime_error("no client has connected in time");
    std::optional<hdc::Session> session = accept_until(listener, interrupts.fd());
    if (!session)
        throw std::runtime_error("interrupted before a client had connected");
    return std::move(*session);
}

} // namespace

int run_cat(const CatOptions &options, Format format)
{
    hdc::Session session =
        options.listen ? accept_one(options) : connect_to(options.name, options.timeout_ns);
    // This fails harmlessly on anything but a pipe.
    for (const int fd : {STDIN_FILENO, STDOUT_FILENO})
        fcntl(fd, F_SETPIPE_SZ, kPipeSize);
    Relay(session).run();

    if (format == Format::json) {
        const hdc_end_stats own = session.stats().own;
        const std::string summary =
            to_json({{"sent", size_of(own.send.bytes)}, {"received", size_of(own.recv.bytes)}});
        write_all(STDERR_FILENO, summary.data(), summary.size());
    }
    return EXIT_SUCCESS;
}

} // namespace hdcctl
