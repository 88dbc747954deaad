// SPDX-License-Identifier: GPL-2.0 OR MIT
#pragma once

#include "base/fd.hpp"

#include <cstddef>
#include <span>

// Bytes with descriptors, over an AF_UNIX socket. Neither call waits, and `action` is for the error
// message.
namespace hdc {

// The kernel's limit for one message.
constexpr size_t kMostDescriptorsPassed = 253;

struct Receipt {
    size_t size = 0; // 0 once the peer has hung up
    size_t descriptor_count = 0;
    bool descriptors_dropped = false; // this process had no room for them
};

Result<> send_with_descriptors(const char *action, int socket, std::span<const std::byte> bytes,
                               std::span<const int> descriptors);

// Takes only as many descriptors as `room` holds. `flags` are those of recvmsg().
Result<Receipt> receive_with_descriptors(const char *action, int socket,
                                         std::span<std::byte> buffer, std::span<Fd> room,
                                         int flags = 0);

} // namespace hdc
