// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "membership/admission.hpp"

#include "endpoint/connection.hpp"

namespace hdc::membership {
namespace {

// The member that accepted may have been stopped, so a newcomer tries again for another.
constexpr int64_t kFirstPatience = 100 * kMillisecond;
constexpr int64_t kLongestPatience = 2 * kSecond;

// A rival founder holds the name for a moment before it listens.
constexpr int64_t kPatienceWithRivals = 2 * kSecond;

constexpr int kNewcomersPerTurn = 256;

// All that a newcomer is told. The first two fields stay the same in every version.
struct Welcome {
    uint32_t magic = 0;
    uint32_t version = 0;
    uint32_t capacity = 0;
    int32_t refusal = 0;
};

enum Enclosure { kSegment, kListener, kBoardIn, kBoardOut, kEnclosures };

Failure try_again()
{
    return fail_plainly(ECANCELED, "no member answered");
}

Result<> check(const Welcome &welcome, const Packet &packet, const Segment::Format &format)
{
    if (packet.size == 0)
        return try_again();
    if (packet.size < offsetof(Welcome, capacity) || welcome.magic != format.magic)
        return fail(EPROTO, "the holder of the name is not a group");
    if (welcome.version != format.version)
        return fail(EPROTO, "the group has version %u, and this library version %u",
                    welcome.version, format.version);
    if (welcome.refusal == EACCES)
        return fail(EACCES, "the group does not admit this user");
    if (welcome.refusal == EMFILE || packet.descriptors_dropped)
        return fail(EMFILE, "there are too many descriptors to pass those of the group");
    if (packet.size != sizeof welcome || packet.descriptor_count != kEnclosures)
        return fail(EPROTO, "the group's welcome is garbled");
    return {};
}

} // namespace

Result<Admission> Admission::enter(const Address &address, const Segment::Format &format,
                                   std::optional<uint32_t> capacity, Deadline &deadline)
{
    Deadline rivalry(kPatienceWithRivals);
    for (int64_t patience = kFirstPatience;; patience = std::min(2 * patience, kLongestPatience)) {
        Result<Admission> joined = apply(address, format, patience, deadline);
        if (failed_with(joined, ECONNREFUSED)) {
            if (!capacity)
                return fail(ENOENT, "there is no group of that name");
            Result<Admission> founded = found(address, format, *capacity);
            if (!failed_with(founded, EADDRINUSE) || rivalry.passed() || deadline.passed())
                return founded;
        } else if (!failed_with(joined, ECANCELED)) {
            return joined;
        } else if (deadline.passed()) {
            return deadline.expired("no member of the group has answered");
        }
        usleep(200);
    }
}

Result<Admission> Admission::found(const Address &address, const Segment::Format &format,
                                   uint32_t capacity)
{
    Fd file = HDC_TRY(create_sealed_memfd(format.memfd_name, format.size(capacity)));
    Segment segment = HDC_TRY(Segment::map(format, std::move(file), capacity));
    HDC_TRY(format.initialize(segment.mapping.data()));
    Deadline patience(FileLock::kPatience);
    Roster roster = HDC_TRY(Roster::enrol(segment, HDC_TRY(Roster::Board::create()), patience));
    Fd listener = HDC_TRY(claim(address));
    return Admission(address, std::move(segment), std::move(roster), std::move(listener));
}

Result<Admission> Admission::apply(const Address &address, const Segment::Format &format,
                                   int64_t patience_ns, Deadline &deadline)
{
    const Connection connection = HDC_TRY(Connection::dial(address, deadline));
    Deadline patience(std::min(patience_ns, deadline.remaining_ns()));
    if (!HDC_TRY(await_readable(connection.fd(), patience)))
        return try_again();

    Welcome welcome;
    Packet packet = HDC_TRY(connection.receive(std::as_writable_bytes(std::span(&welcome, 1))));
    auto &enclosed = packet.descriptors;
    if (const Result<> valid = check(welcome, packet, format); !valid) {
        FileLock::close(std::move(enclosed[kSegment]));
        return Failure(valid.error());
    }
    Segment segment =
        HDC_TRY(Segment::map(format, std::move(enclosed[kSegment]), welcome.capacity));
    Roster roster = HDC_TRY(Roster::enrol(
        segment, {std::move(enclosed[kBoardIn]), std::move(enclosed[kBoardOut])}, deadline));
    return Admission(address, std::move(segment), std::move(roster),
                     std::move(enclosed[kListener]));
}

Admission::~Admission()
{
    if (file_)
        file_->keep();
}

bool Admission::admit_waiting() const
{
    for (int turn = 0; turn < kNewcomersPerTurn; turn++) {
        Result<Fd> socket = Fd::create("accept a newcomer", [&] {
            return accept4(listener(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK);
        });
        if (!socket)
            return failed_with(socket, EAGAIN);
        welcome(*std::move(socket));
    }
    return false;
}

void Admission::welcome(Fd socket) const
{
    const Result<Connection> newcomer = Connection::adopt(std::move(socket));
    if (!newcomer)
        return;
    Welcome welcome{segment_.format.magic, segment_.format.version, segment_.capacity};
    const auto bytes = std::as_bytes(std::span(&welcome, 1));
    const int enclosed[kEnclosures] = {segment_.file.get(), listener(), roster_.board().in.get(),
                                       roster_.board().out.get()};
    if (!address_.admits(newcomer->peer()))
        welcome.refusal = EACCES;
    else if (failed_with(newcomer->send(bytes, enclosed), EMFILE))
        welcome.refusal = EMFILE;
    if (welcome.refusal)
        std::ignore = newcomer->send(bytes);
}

// The flag turns away a newcomer that has been welcomed but has not enrolled, which would otherwise
// go on alone behind a removed socket file.
void Admission::dissolve_if_empty()
{
    const MemberTable table = segment_.table();
    const auto empty = [&] {
        return std::ranges::all_of(table.members,
                                   [](const Member &each) { return each.serial == 0; });
    };
    if (!empty())
        return;
    Deadline patience(kFirstPatience);
    if (const auto lock = FileLock::take(segment_.file, FileLock::control, patience);
        lock && empty()) {
        table.dissolved = true;
        file_.reset();
    }
}

} // namespace hdc::membership
