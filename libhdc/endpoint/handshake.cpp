// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "endpoint/handshake.hpp"

#include <cstring>

namespace hdc::handshake {
namespace {

// A message is sent in one piece, so a short one is as spoilt as any.
Result<> check(const Message &message, const Packet &packet)
{
    if (packet.size == 0)
        return fail(ECONNREFUSED, "the other end went away during the handshake");
    if (packet.size < offsetof(Message, backend) || message.magic != kMagic)
        return fail(EPROTO, "the other end does not speak the hdc protocol");
    if (message.version != kVersion)
        return fail(EPROTO, "the other end speaks protocol version %u and this end version %u",
                    message.version, kVersion);
    if (packet.size != sizeof message || message.backend > HDC_BACKEND_MEMFD ||
        message.max_message_size > HDC_MAX_MESSAGE_SIZE ||
        (message.max_message_size == 0) == (message.refusal == 0))
        return fail(EPROTO, "the handshake is garbled");
    return {};
}

Result<Packet> receive(const Connection &peer, Message &message)
{
    Packet packet = HDC_TRY(peer.receive(std::as_writable_bytes(std::span(&message, 1))));
    HDC_TRY(check(message, packet));
    return packet;
}

} // namespace

Result<Hello> receive_hello(const Connection &client)
{
    Message message;
    Packet packet = HDC_TRY(receive(client, message));
    if (packet.descriptors_dropped && packet.descriptor_count == 0)
        return fail(EMFILE, "cannot receive a client's session: too many open files");
    if (packet.descriptor_count != 1 || message.backend == HDC_BACKEND_AUTO || message.refusal)
        return fail(EPROTO, "the client offered no session");
    return Hello{static_cast<hdc_backend>(message.backend), message.max_message_size,
                 std::move(packet.descriptors[0])};
}

Result<Message> receive_reply(const Connection &listener)
{
    Message message;
    HDC_TRY(receive(listener, message));
    return message;
}

Result<> send(const Connection &peer, const Message &message, std::span<const int> offer)
{
    return peer.send(std::as_bytes(std::span(&message, 1)), offer);
}

void refuse(const Connection &client, int code, hdc_backend instead)
{
    std::ignore = send(client, {.backend = instead, .refusal = static_cast<uint32_t>(code)});
}

Failure explain(const Message &reply)
{
    const auto code = static_cast<int>(reply.refusal);
    switch (code) {
    case EACCES:
        return fail(code, "the name is private to another user");
    case ENODEV:
        return fail(code, "the listener can use only the %s back end",
                    reply.backend == HDC_BACKEND_KMOD ? "kmod" : "memfd");
    case EMFILE:
    case ENFILE:
    case ENOMEM:
    case EDQUOT:
        errno = code;
        return fail(code, "the listener has no room for another session: %m");
    default:
        return fail(EPROTO, "the listener could not use this client's handshake");
    }
}

} // namespace hdc::handshake
