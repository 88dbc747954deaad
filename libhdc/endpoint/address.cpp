// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "endpoint/address.hpp"

#include "base/cancel.hpp"

#include <cstddef>
#include <cstdio>
#include <cstring>
#include <hdc/hdc.h>
#include <unistd.h>

namespace hdc {
namespace {

constexpr uid_t kOverflowUid = 65534;

// In a user namespace that does not map everyone, each stranger appears as the overflow user.
bool every_user_is_mapped()
{
    const NoCancel no_cancel;
    FILE *map = std::fopen("/proc/self/uid_map", "re");
    if (!map)
        return false;
    unsigned count = 0;
    const bool whole = std::fscanf(map, "%*u %*u %u", &count) == 1 && count == UINT32_MAX;
    std::fclose(map);
    return whole;
}

} // namespace

Result<Address> Address::parse(const char *name, const char *space)
{
    if (!name || !*name)
        return fail(EINVAL, "the name is empty");
    const bool path = std::strchr(name, '/') != nullptr;
    const size_t limit = path ? HDC_NAME_MAX : kLongestPrivateName;
    if (strnlen(name, limit + 1) > limit)
        return fail(ENAMETOOLONG, "a %s has at most %zu bytes", path ? "socket path" : "name",
                    limit);

    Address address;
    address.name_ = name;
    address.user_ = geteuid();
    address.socket_address_.sun_family = AF_UNIX;
    auto &text = address.socket_address_.sun_path;
    const int length =
        path ? std::snprintf(text, sizeof text, "%s", name)
             : std::snprintf(text + 1, sizeof text - 1, "%s/%u/%s", space, address.user_, name);
    address.size_ = offsetof(sockaddr_un, sun_path) + length + 1;
    return address;
}

bool Address::admits(const ucred &peer) const
{
    return is_path() || (peer.uid == user_ && (user_ != kOverflowUid || every_user_is_mapped()));
}

} // namespace hdc
