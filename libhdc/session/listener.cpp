// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "session/listener.hpp"

#include "base/sleep.hpp"
#include "endpoint/claim.hpp"
#include "endpoint/epoll_keys.hpp"

#include <cstdio>

namespace hdc {
namespace {

// Bounds the work that a flood of useless clients can put into one call.
constexpr int kClientsPerDeadlineCheck = 2 * kBacklog;

// Any other failure of a handshake is the client's doing, and no concern of the caller's.
bool is_own_shortage(int code)
{
    return code == EMFILE || code == ENFILE || code == ENOMEM || code == EDQUOT || code == EFBIG;
}

} // namespace

Listener::Listener(Address address, Fd socket, SocketFile file, Epoll epoll,
                   const Settings &settings, handshake::Kind kind, uint64_t slot_size)
    : clients(std::move(address), std::move(socket), std::move(file), std::move(epoll)),
      settings_(settings), kind_(kind), slot_size_(slot_size)
{
}

Result<std::unique_ptr<Listener>> Listener::open(const char *name, const hdc_options *options,
                                                 handshake::Kind kind, uint64_t slot_size)
{
    const Settings settings = HDC_TRY(Settings::from(options));
    Address address = HDC_TRY(Address::parse(name, kSessionNames));
    HDC_TRY(Link::check(settings.backend));
    Epoll epoll = HDC_TRY(Epoll::create());
    Fd socket = HDC_TRY(claim(address));
    SocketFile file(address);
    HDC_TRY(epoll.add(socket.get(), kListenerKey));
    return std::unique_ptr<Listener>(new Listener(std::move(address), std::move(socket),
                                                  std::move(file), std::move(epoll), settings, kind,
                                                  slot_size));
}

Result<std::unique_ptr<Session>> Listener::accept(Deadline deadline)
{
    HDC_TRY(origin.check());
    Stopwatch stopwatch;
    for (;;) {
        for (int served = 0; served < kClientsPerDeadlineCheck; served++) {
            std::optional<Connection> client = HDC_TRY(clients.next());
            if (!client)
                break;
            if (std::unique_ptr<Session> session = HDC_TRY(serve(std::move(*client), stopwatch)))
                return session;
        }
        stopwatch.lap(stopwatch.reach);
        if (deadline.passed())
            return deadline.expired("no client has connected");
        HDC_TRY(await_readable(clients.fd(), deadline));
        stopwatch.lap(stopwatch.idle);
    }
}

// Null if this client gets no session, or none yet.
Result<std::unique_ptr<Session>> Listener::serve(Connection client, Stopwatch &stopwatch)
{
    auto session = admit(client, stopwatch);
    if (session)
        return session;
    const int code = session.error().code;
    if (code == EAGAIN) {
        HDC_TRY(clients.postpone(std::move(client)));
        return nullptr;
    }
    // Refusing a client that has gone replaces the error message.
    char reason[kMessageCapacity];
    std::snprintf(reason, sizeof reason, "%s", error_message());
    handshake::refuse(client, code, kind_, Link::backends_for(settings_.backend));
    if (is_own_shortage(code))
        return fail(code, "%s", reason);
    return nullptr;
}

Result<std::unique_ptr<Session>> Listener::admit(Connection &client, Stopwatch &stopwatch)
{
    if (!clients.address().admits(client.peer()))
        return fail_plainly(EACCES, "the client is another user");
    const handshake::Message hello = HDC_TRY(handshake::receive_hello(client, kind_));
    stopwatch.lap(stopwatch.reach);

    Session::Parameters parameters{settings_, clients.address().name(), client.peer(), true,
                                   slot_size_};
    size_t &limit = parameters.settings.max_message_size;
    limit = std::min(limit, hello.max_message_size);
    std::unique_ptr<Link> link =
        HDC_TRY(Link::answer(settings_.backend, hello.offer, bulk_size_for(limit)));
    stopwatch.lap(stopwatch.allocate);
    HDC_TRY(Session::prepare(*link));
    stopwatch.lap(stopwatch.map);

    const handshake::Message reply{.kind = kind_,
                                   .features = hello.features & handshake::kFeatures,
                                   .max_message_size = limit,
                                   .offer = {.backends = handshake::Offer::bit(link->backend())},
                                   .slot_size = slot_size_};
    const int memory = link->memory_for_peer();
    auto session = std::make_unique<Session>(std::move(link), parameters);
    HDC_TRY(handshake::send(client, reply, memory));
    session->establish(client, stopwatch);
    return session;
}

} // namespace hdc
