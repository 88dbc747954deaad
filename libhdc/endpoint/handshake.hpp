// SPDX-License-Identifier: GPL-2.0 OR MIT
#pragma once

#include "endpoint/connection.hpp"

#include <hdc/hdc.h>

// The client sends a hello with its link's descriptor; the listener answers with a reply.
namespace hdc::handshake {

constexpr uint32_t kMagic = 0x21636468; // "hdc!"

// Covers the handshake and the layout of the shared memory.
constexpr uint32_t kVersion = 1;

// Both directions use this. The first two fields are the same in every version.
struct Message {
    uint32_t magic = kMagic;
    uint32_t version = kVersion;
    uint32_t backend = HDC_BACKEND_AUTO; // a refusal names the one to try instead, if any
    uint32_t refusal = 0;                // an errno value
    uint64_t max_message_size = 0;
};

struct Hello {
    hdc_backend backend;
    uint64_t max_message_size;
    Fd offer;
};

// Either message may be spoilt, which gives EPROTO, or not be there yet, which gives EAGAIN.
Result<Hello> receive_hello(const Connection &client);
Result<Message> receive_reply(const Connection &listener);

Result<> send(const Connection &peer, const Message &message, std::span<const int> offer = {});

// Tells a client why it is turned away, if it is still there to hear it.
void refuse(const Connection &client, int code, hdc_backend instead = HDC_BACKEND_AUTO);

// A refusal as the client's own error.
Failure explain(const Message &reply);

} // namespace hdc::handshake
