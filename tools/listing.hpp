// SPDX-License-Identifier: GPL-2.0 OR MIT
#pragma once

#include "tools/inspect/groups.hpp"
#include "tools/inspect/sessions.hpp"
#include "tools/report.hpp"

// The columns that several commands share.
namespace hdcctl {

// The session's name and this end's process; and which end of which session it is.
Record owner(const SeenSession &session, int side);
Record identify(const SeenSession &session, int side);

// What waits for this end to receive it, and the blocks that it holds.
Record holdings(const SeenSession &session, int side);
uint64_t unread_messages(const SeenSession &session, int side);

Record identify(const SeenGroup &group, const hdc_queue_info &queue);
Record holdings(const hdc_queue_info &queue);

Table queue_table(const std::vector<SeenGroup> &groups);
Table member_table(const std::vector<SeenGroup> &groups);

// The total and each phase.
Record breakdown(hdc_operation operation, const hdc_timing &timing);

} // namespace hdcctl
