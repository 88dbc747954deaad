// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "membership/newcomers.hpp"

#include "membership/welcome.hpp"

namespace hdc::membership {
namespace {

constexpr int kMaxAcceptsPerCall = 256;
constexpr size_t kMostWaiting = HDC_MAX_MEMBERS;
constexpr int64_t kLongSilence = 100 * kMillisecond;

} // namespace

bool Newcomers::accept_pending()
{
    for (int count = 0; count < kMaxAcceptsPerCall; count++) {
        Result<Fd> socket = Fd::create("accept a newcomer", [&] {
            return accept4(admission_.listener(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK);
        });
        if (failed_with(socket, EMFILE))
            drop_one_silent();
        if (!socket)
            return failed_with(socket, EAGAIN);
        welcome(*std::move(socket));
    }
    return false;
}

void Newcomers::welcome(Fd socket)
{
    Result<Connection> connection = Connection::adopt(std::move(socket));
    if (!connection)
        return;
    const Segment &segment = admission_.segment();
    const Roster::SocketPair &roster = admission_.roster().sockets();
    const uint64_t last_serial = segment.table().last_serial;
    Welcome reply{segment.format.magic, segment.format.version, segment.capacity};
    const auto bytes = std::as_bytes(std::span(&reply, 1));
    const int fds[kWelcomeFds] = {roster.in.get(), roster.out.get(), segment.file.get()};
    const Result<> sent = admission_.address().admits(connection->peer())
                              ? connection->send(bytes, fds)
                              : fail_plainly(EACCES, "the newcomer is another user");
    if (failed_with(sent, EACCES) || failed_with(sent, EMFILE)) {
        reply.refusal = sent.error().code;
        std::ignore = connection->send(bytes);
    }
    if (!sent)
        return;
    if (waiting_.size() == kMostWaiting)
        drop(waiting_.begin());
    waiting_.push_back({*std::move(connection), last_serial, now_ns()});
    if (const Connection &added = waiting_.back().connection;
        !epoll_.add(added.fd(), key_of(added)))
        waiting_.pop_back();
}

void Newcomers::serve(uint64_t key)
{
    const auto newcomer = std::ranges::find(
        waiting_, key, [](const Newcomer &each) { return key_of(each.connection); });
    if (newcomer == waiting_.end())
        return;
    std::byte ignored[1024];
    const Result<Receipt> receipt =
        receive_with_descriptors("hear a newcomer", newcomer->connection.fd(), ignored, {});
    if (receipt ? receipt->size > 0 : failed_with(receipt, EAGAIN))
        return;
    // Other programs shut their side down too, without having joined.
    if (admission_.segment().table().last_serial != newcomer->last_serial) {
        const std::byte any{};
        const int listener = admission_.listener();
        std::ignore = newcomer->connection.send({&any, 1}, {&listener, 1});
    }
    drop(newcomer);
}

void Newcomers::drop_one_silent()
{
    if (!waiting_.empty() && now_ns() - waiting_.front().welcomed_ns >= kLongSilence)
        drop(waiting_.begin());
}

void Newcomers::drop(std::vector<Newcomer>::iterator newcomer)
{
    epoll_.remove(newcomer->connection.fd());
    waiting_.erase(newcomer);
}

} // namespace hdc::membership
