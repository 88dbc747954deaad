// SPDX-License-Identifier: GPL-2.0 OR MIT
#pragma once

#include "completion/queue.hpp"
#include "session/listener.hpp"

// Sessions and listeners as members of a completion queue.
namespace hdc {

// What every member that stands for a session has in common.
class SessionMember : public Member {
public:
    Session &session() const { return session_; }

protected:
    explicit SessionMember(Session &session);

private:
    void note_edge(bool hung_up) final;
    Spin spin_kind() final { return session_.spin_kind(); }
    int64_t take_hold_off_ns() final { return session_.receiver.take_hold_off_ns(); }
    int64_t trim_if_due() final { return session_.trim_if_due(); }
    int64_t rung_at() final { return session_.peer_rung_at(); }

    Session &session_;
};

// An end that repeats is treated like a message, and so is paused too.
enum class EndReport { once, repeats };

Result<> add_to_queue(CompletionQueue &queue, Session &session, uint64_t cookie,
                      EndReport end_report = EndReport::once);
Result<> add_to_queue(CompletionQueue &queue, Listener &listener, uint64_t cookie);

Result<> remove_from_queue(CompletionQueue &queue, Session &session);
Result<> remove_from_queue(CompletionQueue &queue, Listener &listener);

Result<> pause_in_queue(CompletionQueue &queue, Session &session, bool paused);

// Whether the session has no member, or one that may be replaced.
bool is_unobserved(Session &session);

} // namespace hdc
