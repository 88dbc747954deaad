// SPDX-License-Identifier: GPL-2.0 OR MIT
#pragma once

#include "endpoint/connection.hpp"

#include <hdc/hdc.h>

// The client sends a hello, and the listener answers with a reply. Only the reply carries a
// descriptor: one that waits for a stuck listener would count against all of its user's processes.
namespace hdc::handshake {

constexpr uint32_t kMagic = 0x21636468;      // "hdc!"
constexpr uint32_t kGroupMagic = 0x67636468; // "hdcg", with which a group's member speaks first

// Covers the handshake and the layout of the shared memory. An addition gets a feature bit instead.
constexpr uint32_t kVersion = 2;

// The bits that this release knows. A session has those that both of its ends know.
constexpr uint64_t kFeatures = 0;

// What is behind a name.
enum class Kind : uint32_t { session = 1, mailbox, group };

// The back ends that an end can use, and how the listener finds what the client has prepared.
struct Offer {
    static constexpr uint32_t bit(hdc_backend backend) { return 1U << backend; }

    uint32_t backends = 0;
    uint32_t unused = 0;
    std::array<uint64_t, 4> key{};
};

// Both directions use this. The first two fields are the same in every version.
struct Message {
    uint32_t magic = kMagic;
    uint32_t version = kVersion;
    Kind kind = Kind::session;
    uint32_t refusal = 0; // an errno value
    uint64_t features = 0;
    uint64_t max_message_size = 0;
    Offer offer{};          // a reply names the back end that was chosen
    uint64_t slot_size = 0; // in a mailbox's reply
    uint64_t unused[2]{};   // for features to define
};

struct Reply {
    Message message;
    Fd memory;
};

// Either message may be spoilt or of another kind, which gives EPROTO, or not be there yet, which
// gives EAGAIN. A refusal becomes the client's own error.
Result<Message> receive_hello(const Connection &client, Kind own);
Result<Reply> receive_reply(const Connection &listener, Kind wanted);

Result<> send(const Connection &peer, const Message &message, int memory = -1);

// Tells a client why it is turned away, and what is here, if it is still there to hear it.
void refuse(const Connection &client, int code, Kind own, uint32_t backends);

// EPROTO, with what was found in the place of what was wanted.
Failure wrong_kind(Kind found, Kind wanted);

} // namespace hdc::handshake
