// SPDX-License-Identifier: GPL-2.0 OR MIT
#pragma once

#include "queue/memory.hpp"

namespace hdc::queue {

// Never waits. Check afterwards that the queue is still the same one.
uint32_t rights_of(const QueueRecord &record, const Identity &identity);

// Under the control lock. Fails if the table is full of living processes.
Result<> add_grant(const Root &root, QueueRecord &record, pid_t pid, const Identity &identity,
                   uint32_t rights);

// EPERM, naming the first of the `missing` rights.
Failure permission_error(uint32_t missing, QueueId id);

} // namespace hdc::queue
