// SPDX-License-Identifier: GPL-2.0 OR MIT
#pragma once

#include "queue/keeper.hpp"
#include "queue/transfer.hpp"

namespace hdc::queue {

// One membership of a group: its parts, each of which uses only those above it.
class Group {
public:
    static Result<std::unique_ptr<Group>> join(const char *name, const hdc_group_options &options,
                                               Deadline deadline);
    Group(membership::Admission admitted, Fd chore_bell, hdc_wait_policy policy);
    ~Group();

    Result<QueueId> find(const char *name, Deadline deadline);
    Result<uint32_t> attach(QueueId id, Deadline deadline);
    Result<> detach(QueueId id);
    Result<> destroy(QueueId id);
    Result<int> descriptor(QueueId id, unsigned event);
    void shut_down();

    const Origin origin;
    membership::Admission admission;
    const Memory memory;
    const MemberId self;
    pool::Chores chores;
    pool::Heap heap;
    pool::Buffers buffers;
    Ports ports;
    Courier courier;
    Router router;
    Routes routes;
    Directory directory;
    std::optional<Relay> relay;
    Transfer transfer;
    Reaper reaper;
    Keeper keeper;
};

} // namespace hdc::queue
