// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "endpoint/passing.hpp"

#include <cstring>
#include <sys/socket.h>

namespace hdc {
namespace {

struct SocketMessage {
    SocketMessage(std::span<const std::byte> bytes, size_t descriptor_count)
        : piece{const_cast<std::byte *>(bytes.data()), bytes.size()}
    {
        header.msg_iov = &piece;
        header.msg_iovlen = 1;
        header.msg_control = control;
        // Without padding, in which the kernel would put one more descriptor.
        header.msg_controllen = descriptor_count ? CMSG_LEN(descriptor_count * sizeof(int)) : 0;
    }

    alignas(cmsghdr) char control[CMSG_SPACE(kMostDescriptorsPassed * sizeof(int))]{};
    iovec piece;
    msghdr header{};
};

// Says how many there were.
size_t adopt_descriptors(const msghdr &header, std::span<Fd> room,
                         const DescriptorCreation &creation)
{
    const cmsghdr *rights = CMSG_FIRSTHDR(&header);
    if (!rights || rights->cmsg_level != SOL_SOCKET || rights->cmsg_type != SCM_RIGHTS)
        return 0;
    const size_t count = (rights->cmsg_len - CMSG_LEN(0)) / sizeof(int);
    int received[kMostDescriptorsPassed];
    std::memcpy(received, CMSG_DATA(rights), count * sizeof(int));
    Fd::adopt_all({received, count}, room, creation);
    return count;
}

} // namespace

Result<> send_with_descriptors(const char *action, int socket, std::span<const std::byte> bytes,
                               std::span<const int> descriptors)
{
    SocketMessage message(bytes, descriptors.size());
    if (cmsghdr *rights = CMSG_FIRSTHDR(&message.header)) {
        rights->cmsg_len = CMSG_LEN(descriptors.size_bytes());
        rights->cmsg_level = SOL_SOCKET;
        rights->cmsg_type = SCM_RIGHTS;
        std::memcpy(CMSG_DATA(rights), descriptors.data(), descriptors.size_bytes());
    }
    const NoCancel no_cancel;
    if (sendmsg(socket, &message.header, MSG_DONTWAIT | MSG_NOSIGNAL) >= 0)
        return {};
    if (errno == ETOOMANYREFS)
        return too_many_descriptors("add to the descriptors that this user has in flight");
    return fail_system(action);
}

Result<Receipt> receive_with_descriptors(const char *action, int socket,
                                         std::span<std::byte> buffer, std::span<Fd> room, int flags)
{
    SocketMessage message(buffer, room.size());
    const DescriptorCreation creation;
    const ssize_t size = recvmsg(socket, &message.header, flags | MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
    if (size < 0 && errno == EAGAIN)
        return fail_plainly(EAGAIN, "the peer has not answered yet");
    if (size < 0 && errno == ECONNRESET)
        return Receipt{};
    if (size < 0)
        return fail_system(action);
    const size_t count = adopt_descriptors(message.header, room, creation);
    return Receipt{
        .size = static_cast<size_t>(size),
        .descriptor_count = count,
        .descriptors_dropped = (message.header.msg_flags & MSG_CTRUNC) && count < room.size(),
    };
}

} // namespace hdc
