// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "queue/roster.hpp"

#include "base/eventfd.hpp"
#include "queue/identity.hpp"

#include <cstring>
#include <fcntl.h>
#include <sys/socket.h>

namespace hdc::queue {
namespace {

struct Entry {
    uint64_t serial;
    uint64_t member;
};

// Its descriptors are the bell and then a pipe for each entry. The first entry is its author's.
struct Message {
    Message()
    {
        header.msg_iov = &piece;
        header.msg_iovlen = 1;
        header.msg_control = control;
        header.msg_controllen = sizeof control;
    }

    int *descriptors() { return reinterpret_cast<int *>(CMSG_DATA(CMSG_FIRSTHDR(&header))); }

    Entry entries[HDC_MAX_MEMBERS]{};
    alignas(cmsghdr) char control[CMSG_SPACE((HDC_MAX_MEMBERS + 1) * sizeof(int))]{};
    iovec piece{entries, sizeof entries};
    msghdr header{};
};

template <class Call>
Result<std::pair<Fd, Fd>> create_pair(const char *action, Call call)
{
    const ForkBarrier barrier;
    int ends[2];
    if (call(ends) < 0)
        return fail_system(action);
    return std::pair(Fd(ends[0], barrier), Fd(ends[1], barrier));
}

} // namespace

Result<Roster::Board> Roster::Board::create()
{
    auto [in, out] = HDC_TRY(create_pair("create a socket pair", [](int *ends) {
        return socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, ends);
    }));
    return Board{std::move(in), std::move(out)};
}

// The place is taken last, when everybody can see the lifeline. Until then a death leaves nothing
// but an entry that the next newcomer drops.
Result<Roster> Roster::enrol(const Memory &memory, Board board, Deadline &deadline)
{
    Root &root = memory.root();
    Roster roster(std::move(board));
    const uint64_t identity = HDC_TRY(identify(getpid()));
    auto [read_end, write_end] =
        HDC_TRY(create_pair("create a pipe", [](int *ends) { return pipe2(ends, O_CLOEXEC); }));
    roster.own_lifeline_ = std::move(write_end);

    const FileLock lock = HDC_TRY(FileLock::take(memory.file(), FileLock::control, deadline));
    if (root.dissolved)
        return fail_plainly(ECANCELED, "the group has ended");
    Member *place =
        std::ranges::find_if(root.members, [](const Member &member) { return member.serial == 0; });
    if (place == std::end(root.members))
        return fail(EUSERS, "the group has %d members already", HDC_MAX_MEMBERS);
    roster.self_ = place - root.members;

    std::vector<Lifeline> lifelines;
    if (root.last_serial == 0)
        roster.bell_ = HDC_TRY(create_eventfd());
    else
        lifelines = HDC_TRY(roster.read(roster.bell_));
    std::erase_if(lifelines, [&](const Lifeline &each) {
        return root.members[each.member].serial != each.serial;
    });
    roster.serial_ = ++root.last_serial;
    lifelines.insert(lifelines.begin(), {roster.self_, roster.serial_, std::move(read_end)});
    HDC_TRY(roster.post(lifelines));

    place->identity = identity;
    place->pid = getpid();
    place->uid = geteuid();
    std::strncpy(place->command, program_invocation_short_name, sizeof place->command - 1);
    place->serial = roster.serial_;
    return roster;
}

Result<std::vector<Roster::Lifeline>> Roster::read() const
{
    Fd bell;
    return read(bell);
}

Result<std::vector<Roster::Lifeline>> Roster::read(Fd &bell) const
{
    Message message;
    std::vector<Lifeline> lifelines;
    lifelines.reserve(HDC_MAX_MEMBERS);
    const ForkBarrier barrier;
    if (recvmsg(board_.out.get(), &message.header, MSG_PEEK | MSG_DONTWAIT | MSG_CMSG_CLOEXEC) < 0)
        return fail_system("read the group's roster");
    if (const cmsghdr *rights = CMSG_FIRSTHDR(&message.header)) {
        const std::span descriptors(message.descriptors(),
                                    (rights->cmsg_len - CMSG_LEN(0)) / sizeof(int));
        bell = Fd(descriptors.front(), barrier);
        for (const Entry *entry = message.entries; const int pipe : descriptors.subspan(1)) {
            lifelines.push_back({static_cast<MemberId>(entry->member % HDC_MAX_MEMBERS),
                                 entry->serial, Fd(pipe, barrier)});
            entry++;
        }
    }
    if (message.header.msg_flags & MSG_CTRUNC)
        return fail(EMFILE, "this process has no room for a descriptor for each member");
    return lifelines;
}

// The new message goes up before the old ones come down, so there is always one.
Result<> Roster::post(const std::vector<Lifeline> &lifelines) const
{
    Message message;
    const size_t descriptor_bytes = (lifelines.size() + 1) * sizeof(int);
    message.piece.iov_len = lifelines.size() * sizeof(Entry);
    message.header.msg_controllen = CMSG_SPACE(descriptor_bytes);
    cmsghdr *rights = CMSG_FIRSTHDR(&message.header);
    rights->cmsg_len = CMSG_LEN(descriptor_bytes);
    rights->cmsg_level = SOL_SOCKET;
    rights->cmsg_type = SCM_RIGHTS;
    message.descriptors()[0] = bell_.get();
    for (size_t i = 0; i < lifelines.size(); i++) {
        message.entries[i] = {lifelines[i].serial, lifelines[i].member};
        message.descriptors()[i + 1] = lifelines[i].pipe.get();
    }
    if (sendmsg(board_.in.get(), &message.header, MSG_DONTWAIT | MSG_NOSIGNAL) < 0)
        return errno == ETOOMANYREFS ? fail(EMFILE, "this user has too many descriptors in flight")
                                     : fail_system("post the group's roster");

    const int out = board_.out.get();
    Entry author{};
    while (recv(out, &author, sizeof author, MSG_PEEK | MSG_DONTWAIT) > 0 &&
           author.serial != serial_)
        recv(out, &author, sizeof author, MSG_DONTWAIT);
    eventfd_write(bell_.get(), 1);
    return {};
}

} // namespace hdc::queue
