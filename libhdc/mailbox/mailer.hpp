// SPDX-License-Identifier: GPL-2.0 OR MIT
#pragma once

#include "mailbox/slot.hpp"
#include "session/session.hpp"

namespace hdc::mailbox {

// A mailbox's client. Any thread may call it, until one destroys it.
class Mailer {
public:
    using FastResult = Sender::FastResult;

    static Result<std::unique_ptr<Mailer>> connect(const char *name, const hdc_options *options,
                                                   Deadline deadline);
    ~Mailer() { cancel_all(); }

    // The whole of an alloc while there is room. It leaves the check on the server to the post.
    [[gnu::always_inline]] bool try_alloc_fast(hdc_slot &slot)
    {
        const Sender::FastGuard entered(sender_.lock());
        if (!entered || quit_ || !sender_.fits(payload_) || too_many_allocations()) [[unlikely]]
            return false;
        slot = take();
        return true;
    }

    // The same for a post. After the last outcome, call wake().
    [[gnu::always_inline]] FastResult try_post_fast(const hdc_slot &slot, Head head)
    {
        const Sender::FastGuard entered(sender_.lock());
        const uint64_t token = slot.token;
        if (!entered || !holds(token) || sender_.may_have_ended() ||
            trace::timing_wanted<HDC_OP_SEND>()) [[unlikely]]
            return FastResult::declined;
        publish(allocation(token), head);
        sender_.count_message(slot_size_);
        return sender_.sent();
    }

    void wake() { std::ignore = sender_.wake(); }
    Result<int> fd()
    {
        HDC_TRY(origin.check());
        return session_->room_fd();
    }

    Result<hdc_slot> alloc(Deadline deadline);
    Result<> post(const hdc_slot &slot, Head head);
    Result<> cancel(const hdc_slot &slot);
    void shut_down();

    const Origin origin;

private:
    struct alignas(32) Allocation {
        uint64_t token = 0; // nonzero from alloc to post
        ring::Reservation record;
    };

    Mailer(OwnedSession session, size_t slot_size);

    Allocation &allocation(uint64_t token) { return allocations_[token % HDC_MAILBOX_MAX_ALLOCS]; }
    bool too_many_allocations() { return allocation(next_token_).token != 0; }
    bool holds(uint64_t token) { return token && allocation(token).token == token; }

    [[gnu::always_inline]] hdc_slot take()
    {
        const uint64_t token = next_token_++;
        const ring::Reservation record = sender_.reserve(payload_);
        // Assigned whole, it would be built on the stack and stall the load that copies it.
        Allocation &held = allocation(token);
        held.token = token;
        held.record.start = record.start;
        held.record.position = record.position;
        return {record.payload() + (payload_ - slot_size_), slot_size_, token};
    }

    [[gnu::always_inline]] void publish(Allocation &held, Head head, int64_t now_ns = 0)
    {
        const ring::Reservation record = held.record;
        std::memcpy(record.payload(), &head, sizeof head);
        ring::Writer::post(record, ring::Kind::message, payload_, now_ns);
        held.token = 0;
    }

    void cancel_all();

    const OwnedSession session_;
    Sender &sender_;
    const size_t slot_size_;
    const size_t payload_ = payload_size(slot_size_);
    uint64_t next_token_;
    bool quit_ = false;
    Allocation allocations_[HDC_MAILBOX_MAX_ALLOCS];
};

} // namespace hdc::mailbox
