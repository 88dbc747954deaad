// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "membership/admission.hpp"

#include "endpoint/connection.hpp"

namespace hdc::membership {
namespace {

// The member that accepted may have been stopped, so a newcomer tries again for another.
constexpr int64_t kFirstTimeout = 100 * kMillisecond;
constexpr int64_t kLongestTimeout = 2 * kSecond;

// Another process that is creating the group binds the name a moment before it listens.
constexpr int64_t kCreateRaceTimeout = 2 * kSecond;

constexpr int kMaxAcceptsPerCall = 256;

// The only message to a newcomer. The first two fields stay the same in every version.
struct JoinReply {
    uint32_t magic = 0;
    uint32_t version = 0;
    uint32_t capacity = 0;
    int32_t refusal = 0;
};

enum ReplyFd { kSegment, kListener, kRosterIn, kRosterOut, kReplyFds };

Failure try_again()
{
    return fail_plainly(ECANCELED, "no member answered");
}

Result<> check(const JoinReply &reply, const Packet &packet, const Segment::Format &format)
{
    if (packet.size == 0)
        return try_again();
    if (packet.size < offsetof(JoinReply, capacity) || reply.magic != format.magic)
        return fail(EPROTO, "the holder of the name is not a group");
    if (reply.version != format.version)
        return fail(EPROTO, "the group has version %u, and this library version %u", reply.version,
                    format.version);
    if (reply.refusal == EACCES)
        return fail(EACCES, "the group does not admit this user");
    if (reply.refusal == EMFILE || packet.descriptors_dropped)
        return fail(EMFILE, "there are too many descriptors to pass those of the group");
    if (packet.size != sizeof reply || packet.descriptor_count != kReplyFds)
        return fail(EPROTO, "the group's welcome is garbled");
    return {};
}

} // namespace

Result<Admission> Admission::join_or_create(const Address &address, const Segment::Format &format,
                                            std::optional<uint32_t> capacity, Deadline &deadline)
{
    Deadline create_race(kCreateRaceTimeout);
    for (int64_t timeout = kFirstTimeout;; timeout = std::min(2 * timeout, kLongestTimeout)) {
        Result<Admission> joined = join(address, format, timeout, deadline);
        if (failed_with(joined, ECONNREFUSED)) {
            if (!capacity)
                return fail(ENOENT, "there is no group of that name");
            Result<Admission> created = create(address, format, *capacity);
            if (!failed_with(created, EADDRINUSE) || create_race.passed() || deadline.passed())
                return created;
        } else if (!failed_with(joined, ECANCELED)) {
            return joined;
        } else if (deadline.passed()) {
            return deadline.expired("no member of the group has answered");
        }
        nap(200 * kMicrosecond);
    }
}

Result<Admission> Admission::create(const Address &address, const Segment::Format &format,
                                    uint32_t capacity)
{
    Fd file = HDC_TRY(create_sealed_memfd(format.memfd_name, format.size(capacity)));
    Segment segment = HDC_TRY(Segment::map(format, std::move(file), capacity));
    HDC_TRY(format.initialize(segment.mapping.data()));
    Deadline timeout(FileLock::kTimeout);
    Roster roster =
        HDC_TRY(Roster::add_self(segment, HDC_TRY(Roster::SocketPair::create()), timeout));
    Fd listener = HDC_TRY(claim(address));
    return Admission(address, std::move(segment), std::move(roster), std::move(listener));
}

Result<Admission> Admission::join(const Address &address, const Segment::Format &format,
                                  int64_t timeout_ns, Deadline &deadline)
{
    Connection connection = HDC_TRY(Connection::dial(address, deadline));
    const ScopeExit even_if_cancelled([&] { connection.release(); });
    Deadline timeout(std::min(timeout_ns, deadline.remaining_ns()));
    if (!HDC_TRY(await_readable(connection.fd(), timeout)))
        return try_again();

    JoinReply reply;
    Packet packet = HDC_TRY(connection.receive(std::as_writable_bytes(std::span(&reply, 1))));
    auto &fds = packet.descriptors;
    if (const Result<> valid = check(reply, packet, format); !valid) {
        FileLock::close(std::move(fds[kSegment]));
        return Failure(valid.error());
    }
    Segment segment = HDC_TRY(Segment::map(format, std::move(fds[kSegment]), reply.capacity));
    Roster roster = HDC_TRY(Roster::add_self(
        segment, {std::move(fds[kRosterIn]), std::move(fds[kRosterOut])}, deadline));
    return Admission(address, std::move(segment), std::move(roster), std::move(fds[kListener]));
}

Admission::~Admission()
{
    if (socket_file_)
        socket_file_->keep();
}

bool Admission::accept_pending() const
{
    for (int count = 0; count < kMaxAcceptsPerCall; count++) {
        Result<Fd> socket = Fd::create("accept a newcomer", [&] {
            return accept4(listener(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK);
        });
        if (!socket)
            return failed_with(socket, EAGAIN);
        reply_to(*std::move(socket));
    }
    return false;
}

void Admission::reply_to(Fd socket) const
{
    const Result<Connection> newcomer = Connection::adopt(std::move(socket));
    if (!newcomer)
        return;
    JoinReply reply{segment_.format.magic, segment_.format.version, segment_.capacity};
    const auto bytes = std::as_bytes(std::span(&reply, 1));
    const int fds[kReplyFds] = {segment_.file.get(), listener(), roster_.sockets().in.get(),
                                roster_.sockets().out.get()};
    if (!address_.admits(newcomer->peer()))
        reply.refusal = EACCES;
    else if (failed_with(newcomer->send(bytes, fds), EMFILE))
        reply.refusal = EMFILE;
    if (reply.refusal)
        std::ignore = newcomer->send(bytes);
}

// `ended` makes Roster::add_self() fail for a newcomer that already has its reply. It would
// otherwise be the only member of a group whose socket file has been removed.
void Admission::end_if_empty()
{
    const MemberTable table = segment_.table();
    const auto empty = [&] {
        return std::ranges::all_of(table.members,
                                   [](const Member &each) { return each.serial == 0; });
    };
    if (!empty())
        return;
    Deadline timeout(kFirstTimeout);
    if (const auto lock = FileLock::take(segment_.file, FileLock::control, timeout);
        lock && empty()) {
        table.ended = true;
        socket_file_.reset();
    }
}

} // namespace hdc::membership
