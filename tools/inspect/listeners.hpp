// SPDX-License-Identifier: GPL-2.0 OR MIT
#pragma once

#include <cstdint>
#include <string>
#include <sys/types.h>
#include <vector>

namespace hdcctl {

// A socket on which a listener awaits clients, or a member of a group awaits newcomers.
struct SeenListener {
    std::string name;
    bool of_group;
    uint64_t inode;
    uid_t uid;
    pid_t pid;
    uint64_t waiting; // clients that it has not accepted yet
};

// Those of this network namespace whose processes we may look into. None is connected to.
std::vector<SeenListener> find_listeners();

} // namespace hdcctl
