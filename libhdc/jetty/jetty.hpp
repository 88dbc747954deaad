// SPDX-License-Identifier: GPL-2.0 OR MIT
#pragma once

#include "completion/session_member.hpp"
#include "jetty/request_queue.hpp"

#include <hdc/jetty.h>

namespace hdc {

// Work requests over a session, whose observer it is: closing the session destroys it. Any thread
// may call it.
class Jetty final : public SessionMember {
public:
    // `queue` is null for a jetty that is polled by itself.
    static Result<Jetty *> open(Session &session, CompletionQueue *queue,
                                const hdc_jetty_options &options);
    ~Jetty() override { leave_queue(); }

    Result<size_t> post(std::span<const hdc_send_request> requests);
    Result<size_t> post(std::span<const hdc_recv_request> requests);
    Result<size_t> poll(std::span<hdc_completion> out, Deadline deadline);
    void shut_down();

private:
    struct Send {
        const void *data;
        size_t size;
        uint64_t cookie;
        int status = 0;
    };

    Jetty(Session &session, size_t send_depth, size_t recv_depth);

    size_t collect(Completions out) override;
    int64_t arm() override;

    // These need the lock.
    inline size_t complete(Completions out);
    inline size_t complete_sends(Completions out);
    inline size_t complete_receives(Completions out);
    void advance_sends();
    bool send_one(Send &send);
    bool receive_one(const hdc_recv_request &request, hdc_completion &completion);
    bool receive_along(const hdc_recv_request &request, hdc_completion &completion);
    bool finished();

    BiasedLock lock_{LockLevel::pattern};
    const Origin origin_;
    RequestQueue<Send> sends_;
    uint64_t sends_done_ = 0;
    RequestQueue<hdc_recv_request> receives_;
    bool may_wait_ = false; // the latest poll of a jetty by itself
    bool receives_first_ = false;
    bool end_reported_ = false;
    CompletionQueue::Owner own_queue_;
};

} // namespace hdc
