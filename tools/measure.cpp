// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "tools/measure.hpp"

#include "tools/backend.hpp"
#include "tools/histogram.hpp"

#include <algorithm>
#include <sys/socket.h>
#include <thread>

namespace hdcctl {
namespace {

// A run of numbered messages of one size. The number stands at both ends of each.
class Run {
public:
    explicit Run(std::span<std::byte> message) : message_(message) {}

    template <class Pipe>
    void send(Pipe &pipe, bool last)
    {
        const uint64_t number = next_++ | (last ? kLast : 0);
        std::memcpy(tail(), &number, sizeof number);
        std::memcpy(message_.data(), &number, sizeof number);
        pipe.send(message_);
    }

    // Says whether it was the last.
    template <class Pipe>
    bool receive(Pipe &pipe)
    {
        const bool whole = pipe.receive(message_) == message_.size();
        uint64_t number;
        std::memcpy(&number, message_.data(), sizeof number);
        if (!whole || (number & ~kLast) != next_++ ||
            std::memcmp(tail(), &number, sizeof number) != 0)
            throw std::runtime_error("a message arrived damaged or out of order");
        return number & kLast;
    }

    uint64_t count() const { return next_; }

private:
    static constexpr uint64_t kLast = 1ULL << 63;

    // In a message too short for two numbers, they are one.
    std::byte *tail() const
    {
        return message_.data() +
               (message_.size() < 2 * sizeof next_ ? 0 : message_.size() - sizeof next_);
    }

    std::span<std::byte> message_;
    uint64_t next_ = 0;
};

struct SessionPipe {
    void send(std::span<const std::byte> message) { must(session.send(message), "send"); }
    size_t receive(std::span<std::byte> room) { return must(session.recv(room), "receive"); }

    hdc::Session &session;
};

struct SocketPipe {
    void send(std::span<const std::byte> message) const
    {
        write_all(fd, message.data(), message.size());
    }

    size_t receive(std::span<std::byte> room) const
    {
        return recv(fd, room.data(), room.size(), MSG_WAITALL);
    }

    int fd;
};

template <class Pipe>
void follow(Pipe pipe, size_t size)
{
    std::vector<std::byte> message(size);
    Run in(message);
    Run out(message);
    for (bool last = false; !last;) {
        last = in.receive(pipe);
        out.send(pipe, last);
    }
    while (!in.receive(pipe)) {
    }
    out.send(pipe, true);
}

template <class Pipe>
Record lead(Pipe pipe, const std::string &transport, size_t size, int64_t duration_ns)
{
    std::vector<std::byte> message(size);
    Run in(message);
    Run out(message);
    const auto round_trip = [&](bool last) {
        out.send(pipe, last);
        in.receive(pipe);
    };

    // The first exchange commits memory.
    round_trip(false);
    Histogram one_way;
    int64_t now = now_ns();
    for (const int64_t end = now + duration_ns; now < end;) {
        round_trip(false);
        const int64_t before = std::exchange(now, now_ns());
        one_way.add((now - before) / 2);
    }
    round_trip(true);

    const size_t sends_per_clock = std::clamp<size_t>((256 << 10) / size, 1, 256);
    const uint64_t sent_before = out.count();
    const int64_t start = now_ns();
    while (now_ns() - start < duration_ns)
        for (size_t sent = 0; sent < sends_per_clock; sent++)
            out.send(pipe, false);
    round_trip(true);
    const double rate = static_cast<double>(out.count() - sent_before) * kSecond /
                        static_cast<double>(now_ns() - start);

    return {{"size", size_of(size)},
            {"transport", transport},
            {"p50", one_way.percentile(50)},
            {"p99", one_way.percentile(99)},
            {"messages", Quantity{rate, Quantity::per_second}},
            {"throughput", Quantity{rate * static_cast<double>(size), Quantity::bytes_per_second}}};
}

constexpr size_t kMessagesToLearnFrom = 8;

// Each message is the time at which it was sent.
template <class Pipe>
void send_on_a_clock(Pipe pipe, int64_t period_ns, size_t count)
{
    auto due = std::chrono::steady_clock::now();
    for (size_t left = kMessagesToLearnFrom + count; left > 0; left--) {
        std::this_thread::sleep_until(due += std::chrono::nanoseconds(period_ns));
        const int64_t now = now_ns();
        pipe.send(std::as_bytes(std::span(&now, 1)));
    }
}

template <class Pipe>
Record time_arrivals(Pipe pipe, const std::string &transport, int64_t period_ns, size_t count)
{
    const auto next_delay = [&] {
        int64_t sent_at;
        if (pipe.receive(std::as_writable_bytes(std::span(&sent_at, 1))) != sizeof sent_at)
            throw std::runtime_error("a message arrived damaged");
        return now_ns() - sent_at;
    };
    for (size_t left = kMessagesToLearnFrom; left > 0; left--)
        next_delay();
    Histogram one_way;
    const std::clock_t start = std::clock();
    for (size_t left = count; left > 0; left--)
        one_way.add(next_delay());
    const int64_t cpu_ns = (std::clock() - start) * (kSecond / CLOCKS_PER_SEC);
    return {{"period", time_of(period_ns)},
            {"transport", transport},
            {"p50", one_way.percentile(50)},
            {"p90", one_way.percentile(90)},
            {"cpu", time_of(cpu_ns / count)}};
}

// Runs `there(pipe)` in a child and `here(pipe, transport)` in this process, over each transport.
template <class There, class Here>
Table on_both_transports(size_t size, There there, Here here)
{
    Table rows;
    {
        auto [child, session] = SessionWithChild::start(
            options_for(size), [&](hdc::Session &end) { there(SessionPipe{end}); });
        rows.push_back(
            here(SessionPipe{session}, std::string("hdc/") + backend_name(session.info().backend)));
    }
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        fail_system("create a socket pair");
    const Descriptor own(ends[0]);
    Descriptor other(ends[1]);
    const Child child([&] { there(SocketPipe{other.get()}); });
    other = Descriptor();
    rows.push_back(here(SocketPipe{own.get()}, "AF_UNIX"));
    return rows;
}

} // namespace

SessionWithChild SessionWithChild::start(const hdc::Options &options,
                                         const std::function<void(hdc::Session &)> &serve)
{
    const std::string name = scratch_name();
    hdc::Listener listener = listen_on(name, options);
    Child child([&] {
        hdc::Session session = connect_to(name, kNoLimit, options);
        serve(session);
    });
    std::optional<hdc::Session> session = accept_until(listener, child.fd());
    if (!session)
        throw std::runtime_error("the second process ended before it had connected");
    return {std::move(child), std::move(*session)};
}

Table measure_beside_unix(size_t message_size, int64_t duration_ns)
{
    return on_both_transports(
        message_size, [&](auto pipe) { follow(pipe, message_size); },
        [&](auto pipe, const std::string &transport) {
            return lead(pipe, transport, message_size, duration_ns);
        });
}

Table measure_periodic_beside_unix(int64_t period_ns, size_t count)
{
    return on_both_transports(
        sizeof(int64_t), [&](auto pipe) { send_on_a_clock(pipe, period_ns, count); },
        [&](auto pipe, const std::string &transport) {
            return time_arrivals(pipe, transport, period_ns, count);
        });
}

} // namespace hdcctl
