// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "endpoint/handshake.hpp"

namespace hdc::handshake {
namespace {

const char *describe(Kind kind)
{
    switch (kind) {
    case Kind::session:
        return "a listener for sessions";
    case Kind::mailbox:
        return "a mailbox";
    case Kind::group:
        return "a group";
    }
    return "an endpoint of a later release";
}

// A message is sent in one piece, so a short one is as spoilt as any.
Result<> check(const Message &message, size_t size, Kind wanted)
{
    if (size == 0)
        return fail(ECONNREFUSED, "the other end went away during the handshake");
    if (message.magic == kGroupMagic)
        return wrong_kind(Kind::group, wanted);
    if (size < offsetof(Message, kind) || message.magic != kMagic)
        return fail(EPROTO, "the other end does not speak the hdc protocol");
    if (message.version != kVersion)
        return fail(EPROTO, "the other end speaks protocol version %u and this end version %u",
                    message.version, kVersion);
    if (size == sizeof message && message.kind != wanted)
        return wrong_kind(message.kind, wanted);
    if (size != sizeof message || message.max_message_size > HDC_MAX_MESSAGE_SIZE ||
        (message.max_message_size == 0) == (message.refusal == 0))
        return fail(EPROTO, "the handshake is garbled");
    return {};
}

// The kernel closes the descriptors for which there is no room.
Result<Receipt> receive(const Connection &peer, Message &message, Kind wanted, std::span<Fd> room)
{
    const Receipt receipt = HDC_TRY(receive_with_descriptors(
        "receive the handshake", peer.fd(), std::as_writable_bytes(std::span(&message, 1)), room));
    HDC_TRY(check(message, receipt.size, wanted));
    return receipt;
}

Failure explain(const Message &reply)
{
    const auto code = static_cast<int>(reply.refusal);
    switch (code) {
    case EACCES:
        return fail(code, "the name is private to another user");
    case ENODEV:
        return fail(code, "the listener can use only the %s back end",
                    reply.offer.backends == Offer::bit(HDC_BACKEND_KMOD) ? "kmod" : "memfd");
    case EMFILE:
    case ENFILE:
    case ENOMEM:
    case EDQUOT:
    case EFBIG:
        errno = code;
        return fail(code, "the listener has met a limit, which its own error names: %m");
    default:
        return fail(EPROTO, "the listener could not use this client's handshake");
    }
}

} // namespace

Result<Message> receive_hello(const Connection &client, Kind own)
{
    Message hello;
    HDC_TRY(receive(client, hello, own, {}));
    if (hello.refusal)
        return fail(EPROTO, "the client offered no session");
    return hello;
}

Result<Reply> receive_reply(const Connection &listener, Kind wanted)
{
    Reply reply;
    const Receipt receipt = HDC_TRY(receive(listener, reply.message, wanted, {&reply.memory, 1}));
    if (reply.message.refusal)
        return explain(reply.message);
    if (reply.message.features & ~kFeatures)
        return fail(EPROTO, "the listener has chosen a feature that was not offered");
    if (receipt.descriptors_dropped)
        return too_many_descriptors("receive the session's memory");
    return reply;
}

Result<> send(const Connection &peer, const Message &message, int memory)
{
    return peer.send(std::as_bytes(std::span(&message, 1)), {&memory, memory >= 0});
}

void refuse(const Connection &client, int code, Kind own, uint32_t backends)
{
    std::ignore = send(
        client,
        {.kind = own, .refusal = static_cast<uint32_t>(code), .offer = {.backends = backends}});
}

Failure wrong_kind(Kind found, Kind wanted)
{
    return fail(EPROTO, "the name is that of %s, not of %s", describe(found), describe(wanted));
}

} // namespace hdc::handshake
