// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "session/listener.hpp"

#include "base/sleep.hpp"
#include "endpoint/claim.hpp"
#include "endpoint/epoll_keys.hpp"
#include "endpoint/handshake.hpp"

namespace hdc {
namespace {

// Bounds the work that a flood of useless clients can put into one call.
constexpr int kClientsPerDeadlineCheck = 2 * kBacklog;

// Any other failure of a handshake is the client's doing, and no concern of the caller's.
bool is_own_shortage(int code)
{
    return code == EMFILE || code == ENFILE || code == ENOMEM || code == EDQUOT || code == ENOSYS;
}

} // namespace

Listener::Listener(Address address, Fd socket, SocketFile file, Epoll epoll,
                   const Settings &settings)
    : clients(std::move(address), std::move(socket), std::move(file), std::move(epoll)),
      settings_(settings)
{
}

Result<std::unique_ptr<Listener>> Listener::open(const char *name, const hdc_options *options)
{
    const Settings settings = HDC_TRY(Settings::from(options));
    Address address = HDC_TRY(Address::parse(name, kSessionNames));
    HDC_TRY(Link::check(settings.backend));
    Epoll epoll = HDC_TRY(Epoll::create());
    Fd socket = HDC_TRY(claim(address));
    SocketFile file(address);
    HDC_TRY(epoll.add(socket.get(), kListenerKey));
    return std::unique_ptr<Listener>(new Listener(std::move(address), std::move(socket),
                                                  std::move(file), std::move(epoll), settings));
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
    if (is_own_shortage(code)) {
        // Refusing a client that has gone replaces the error message.
        const std::string reason = error_message();
        handshake::refuse(client, code);
        return fail(code, "%s", reason.c_str());
    }
    if (code == ENODEV)
        handshake::refuse(client, code, Link::counteroffer(settings_.backend));
    else if (code != EAGAIN)
        handshake::refuse(client, code);
    if (code == EAGAIN || code == ENODEV)
        HDC_TRY(clients.postpone(std::move(client)));
    return nullptr;
}

Result<std::unique_ptr<Session>> Listener::admit(Connection &client, Stopwatch &stopwatch)
{
    if (!clients.address().admits(client.peer()))
        return fail_plainly(EACCES, "the client is another user");
    handshake::Hello hello = HDC_TRY(handshake::receive_hello(client));
    stopwatch.lap(stopwatch.reach);

    std::unique_ptr<Link> link =
        HDC_TRY(Link::join(settings_.backend, hello.backend, std::move(hello.offer),
                           bulk_size_for(hello.max_message_size)));
    stopwatch.lap(stopwatch.allocate);
    HDC_TRY(Session::prepare(*link));
    stopwatch.lap(stopwatch.map);

    Session::Parameters parameters{settings_, clients.address().name(), client.peer(), true};
    parameters.settings.max_message_size =
        std::min(settings_.max_message_size, hello.max_message_size);
    auto session = std::make_unique<Session>(std::move(link), parameters);
    HDC_TRY(handshake::send(client, {.max_message_size = parameters.settings.max_message_size}));
    session->establish(client, stopwatch);
    return session;
}

} // namespace hdc
