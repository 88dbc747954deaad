// SPDX-License-Identifier: GPL-2.0 OR MIT
#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace hdc::ascend {

constexpr int kDeviceIds = 1124;

inline bool valid_device(int device)
{
    return device >= 0 && device < kDeviceIds;
}

// Empty if the variable is not set, or after saying on standard error why it is ignored.
std::optional<uint64_t> number_setting(const char *variable, uint64_t least, uint64_t most);

uint32_t device_count();

// Where the sockets are; empty if names are private to the user.
std::string shared_directory();

// The native name of one of this layer's endpoints.
std::string native_name(const std::string &leaf);

// Lets those who may write the shared directory, and so could replace the socket, connect to it.
void share_socket(const std::string &name);

} // namespace hdc::ascend
