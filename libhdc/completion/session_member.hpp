// SPDX-License-Identifier: GPL-2.0 OR MIT
#pragma once

#include "completion/queue.hpp"
#include "session/listener.hpp"

// Plain sessions and listeners as members. Each gets its member when it is first added to a queue,
// and keeps it until it closes.
namespace hdc {

Result<> add_to_queue(CompletionQueue &queue, Session &session, uint64_t cookie);
Result<> add_to_queue(CompletionQueue &queue, Listener &listener, uint64_t cookie);

Result<> remove_from_queue(CompletionQueue &queue, Session &session);
Result<> remove_from_queue(CompletionQueue &queue, Listener &listener);

Result<> pause_in_queue(CompletionQueue &queue, Session &session, bool paused);

// Whether the session has no member, or one that may be replaced.
bool is_unobserved(Session &session);

} // namespace hdc
