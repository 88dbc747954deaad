// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "endpoint/connection.hpp"

#include <cstring>
#include <fcntl.h>
#include <unistd.h>

namespace hdc {
namespace {

struct alignas(cmsghdr) ControlBuffer {
    char bytes[CMSG_SPACE(Packet::kMaxDescriptors * sizeof(int))];
};

// Only a blocking connect can wait for room in a backlog: poll does not report it.
int connect_when_room(int socket, const Address &address, Deadline &deadline)
{
    // Even an endless wait gets a limit, without which SA_RESTART would hide a signal.
    const timespec left = to_timespec(deadline.remaining_ns() + kMicrosecond);
    const timeval limit{.tv_sec = left.tv_sec, .tv_usec = left.tv_nsec / kMicrosecond};
    setsockopt(socket, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof limit);
    fcntl(socket, F_SETFL, 0);
    return connect(socket, address.raw(), address.raw_size());
}

void adopt_descriptors(msghdr &message, Packet &packet, const ForkBarrier &barrier)
{
    const cmsghdr *header = CMSG_FIRSTHDR(&message);
    if (header && header->cmsg_level == SOL_SOCKET && header->cmsg_type == SCM_RIGHTS)
        packet.descriptor_count = (header->cmsg_len - CMSG_LEN(0)) / sizeof(int);
    int received[Packet::kMaxDescriptors];
    if (packet.descriptor_count > 0)
        std::memcpy(received, CMSG_DATA(header), packet.descriptor_count * sizeof(int));
    for (size_t i = 0; i < packet.descriptor_count; i++) {
        try {
            packet.descriptors[i] = Fd(received[i], barrier);
        } catch (...) {
            std::for_each(received + i + 1, received + packet.descriptor_count, close);
            throw;
        }
    }
    packet.descriptors_dropped =
        (message.msg_flags & MSG_CTRUNC) && packet.descriptor_count < Packet::kMaxDescriptors;
}

} // namespace

Result<Fd> open_socket(int type)
{
    return Fd::create("create a socket",
                      [&] { return socket(AF_UNIX, type | SOCK_CLOEXEC | SOCK_NONBLOCK, 0); });
}

Result<Connection> Connection::dial(const Address &address, Deadline &deadline)
{
    Fd socket = HDC_TRY(open_socket(SOCK_STREAM));
    int status = connect(socket.get(), address.raw(), address.raw_size());
    if (status < 0 && errno == EAGAIN && !deadline.immediate())
        status = connect_when_room(socket.get(), address, deadline);
    if (status < 0) {
        if (errno == EAGAIN)
            return deadline.expired("the listener's backlog is full");
        if (errno == ECONNREFUSED || errno == ENOENT || errno == EPROTOTYPE)
            return fail(ECONNREFUSED, "nobody listens on that name");
        return fail_system("reach the listener");
    }
    Connection connection = HDC_TRY(adopt(std::move(socket)));
    if (!address.admits(connection.peer()))
        return fail(EACCES, "the private name is held by another user, %u", connection.peer().uid);
    return connection;
}

Result<Connection> Connection::adopt(Fd socket)
{
    ucred peer{};
    socklen_t size = sizeof peer;
    if (getsockopt(socket.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) < 0)
        return fail_system("read the peer's credentials");
    return Connection(std::move(socket), peer);
}

Result<> Connection::send(std::span<const std::byte> bytes, std::span<const int> descriptors) const
{
    iovec piece{.iov_base = const_cast<std::byte *>(bytes.data()), .iov_len = bytes.size()};
    ControlBuffer control{};
    msghdr message{};
    message.msg_iov = &piece;
    message.msg_iovlen = 1;
    if (!descriptors.empty()) {
        message.msg_control = control.bytes;
        message.msg_controllen = CMSG_SPACE(descriptors.size_bytes());
        cmsghdr *header = CMSG_FIRSTHDR(&message);
        header->cmsg_len = CMSG_LEN(descriptors.size_bytes());
        header->cmsg_level = SOL_SOCKET;
        header->cmsg_type = SCM_RIGHTS;
        std::memcpy(CMSG_DATA(header), descriptors.data(), descriptors.size_bytes());
    }
    if (sendmsg(fd(), &message, MSG_DONTWAIT | MSG_NOSIGNAL) >= 0)
        return {};
    if (errno == ETOOMANYREFS)
        return fail(EMFILE, "this user has too many descriptors in flight");
    return fail_system("send the handshake");
}

Result<Packet> Connection::receive(std::span<std::byte> buffer) const
{
    iovec piece{.iov_base = buffer.data(), .iov_len = buffer.size()};
    ControlBuffer control;
    msghdr message{};
    message.msg_iov = &piece;
    message.msg_iovlen = 1;
    message.msg_control = control.bytes;
    message.msg_controllen = sizeof control.bytes;

    Packet packet;
    const ForkBarrier barrier;
    const ssize_t size = recvmsg(fd(), &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
    if (size < 0 && errno == EAGAIN)
        return fail_plainly(EAGAIN, "the peer has not answered yet");
    if (size < 0 && errno != ECONNRESET)
        return fail_system("receive the handshake");
    if (size > 0) {
        packet.size = static_cast<size_t>(size);
        adopt_descriptors(message, packet, barrier);
    }
    return packet;
}

} // namespace hdc
