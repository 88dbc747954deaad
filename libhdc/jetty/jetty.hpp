// SPDX-License-Identifier: GPL-2.0 OR MIT
#pragma once

#include "completion/queue.hpp"
#include "jetty/request_queue.hpp"

#include <hdc/jetty.h>

namespace hdc {

// Work requests over a session, whose observer it is: closing the session destroys it. Any thread
// may call it.
class Jetty final : public Member {
public:
    // `queue` is null for a jetty that is polled by itself.
    static Result<Jetty *> open(Session &session, CompletionQueue *queue,
                                const hdc_jetty_options &options);
    ~Jetty() override { leave_queue(); }

    Result<size_t> post(std::span<const hdc_send_request> requests);
    Result<size_t> post(std::span<const hdc_recv_request> requests);
    Result<size_t> poll(std::span<hdc_completion> room, Deadline deadline);
    void shut_down();

    using Member::session;

private:
    using Lock = BiasedLock<LockLevel::middle>::Lock;
    using Room = std::span<hdc_completion>;

    struct Send {
        const void *data;
        size_t size;
        uint64_t cookie;
        int status = 0;
    };

    Jetty(Session &session, size_t send_depth, size_t recv_depth);

    size_t collect(Room room) override;
    bool arm() override;

    // These need the lock.
    inline size_t complete(Room room);
    inline size_t complete_sends(Room room);
    inline size_t complete_receives(Room room);
    void advance_sends();
    bool send_one(Send &send);
    bool receive_one(const hdc_recv_request &request, hdc_completion &completion);
    inline bool send_short(const hdc_send_request &request);
    template <class Attempt>
    bool receive_next(hdc_completion &completion, Attempt attempt);
    inline bool receive_short(hdc_completion &completion);
    bool receive_along(hdc_completion &completion, Deadline &deadline);
    bool finished();

    BiasedLock<LockLevel::middle> lock_;
    const Origin origin_;
    RequestQueue<Send> sends_;
    uint64_t sends_done_ = 0;
    RequestQueue<hdc_recv_request> receives_;
    size_t last_length_ = 0; // of a slow send since the last wait for a message
    bool receives_first_ = false;
    bool end_reported_ = false;
    CompletionQueue::Owner own_queue_;
};

} // namespace hdc
