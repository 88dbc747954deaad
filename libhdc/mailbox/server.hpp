// SPDX-License-Identifier: GPL-2.0 OR MIT
#pragma once

#include "completion/queue.hpp"
#include "mailbox/slot_reader.hpp"
#include "session/listener.hpp"

namespace hdc::mailbox {

// A mailbox's server. Any thread may call it, until one destroys it.
//
// Its clients' sessions are in a completion queue, which knows who has mail and does the waiting. A
// poll costs several receives, so receives go round the clients of the latest poll for a while.
class Server {
public:
    static Result<std::unique_ptr<Server>> open(const char *name, size_t slot_size,
                                                uint32_t expected, const hdc_options *options);

    // The whole of a receive while the clients are busy. Without the fast paths at both ends, a
    // stream takes 3 times as long.
    [[gnu::always_inline]] bool try_receive_fast(hdc_mail &mail)
    {
        const FastGuard entered(lock_);
        return entered && may_go_round() && try_deliver(mail);
    }

    // The same for the free of the slot that came last.
    [[gnu::always_inline]] bool try_free_fast(const hdc_mail &mail)
    {
        const FastGuard entered(lock_);
        if (!entered) [[unlikely]]
            return false;
        Client *client = latest_;
        const uint64_t token = mail.token;
        if (!client || client->latest_token != token || client->number != mail.client ||
            client->reader.credit_due()) [[unlikely]]
            return false;
        release(*client, token);
        return true;
    }

    Result<> receive(hdc_mail &mail, Deadline deadline);
    Result<> free(const hdc_mail &mail);
    Result<> rollback(const hdc_mail &mail);
    Result<> defer(const hdc_mail &mail);
    Result<> pin(uint32_t number);
    Result<> unpin();
    Result<> describe(uint32_t number, hdc_session_info *info, hdc_session_stats *stats);
    void shut_down();

    Result<int> fd() { return queue_->fd(); }
    Result<> add_to(CompletionQueue &outer, uint64_t cookie);
    Result<> remove_from(CompletionQueue &outer);

    const Origin origin;

private:
    static constexpr size_t kMostPerPoll = 256;

    using FastGuard = BiasedLock::FastGuard<LockLevel::pattern>;

    class OuterMember;

    struct Client {
        Client(OwnedSession accepted, size_t slot_size, uint32_t free_number);

        const OwnedSession session;
        const uint64_t token_base;
        uint64_t latest_token = 0;
        const uint32_t number;
        bool departed = false;
        bool paused = false;
        SlotReader reader;
    };

    // What a poll has found, beside clients with mail.
    enum class Finding { nothing_else, connection, paused_clients };

    Server(std::unique_ptr<Listener> listener, CompletionQueue::Owner queue, size_t slot_size,
           uint32_t expected);

    template <class Stopwatch>
    Result<> receive_timed(hdc_mail &mail, Deadline &deadline, Stopwatch &stopwatch);
    bool spin_briefly(hdc_mail &mail);
    Result<Finding> poll(Deadline &deadline);
    Result<> admit(hdc_mail &mail);
    Result<bool> has_work();

    [[gnu::always_inline]] static Head head_of(const SlotReader::Record &record)
    {
        return __atomic_load_n(reinterpret_cast<const Head *>(record.payload), __ATOMIC_RELAXED);
    }

    // The rest need the lock.
    [[gnu::always_inline]] bool may_go_round() const
    {
        return turns_left_ > 0 && !trace::timing_wanted<HDC_OP_RECV>();
    }

    // Declines anything but a plain slot of the client whose turn it is.
    [[gnu::always_inline]] bool try_deliver(hdc_mail &mail)
    {
        SlotReader::Record record;
        if (!(*turn_)->reader.peek(record)) [[unlikely]]
            return false;
        const Head head = head_of(record);
        if (head & kCancelled) [[unlikely]]
            return false;
        deliver(**turn_, record, head, mail);
        return true;
    }

    [[gnu::always_inline]] void deliver(Client &client, const SlotReader::Record &record, Head head,
                                        hdc_mail &mail)
    {
        turn_ = turn_ + 1 == round_end_ ? round_ : turn_ + 1;
        turns_left_--;
        latest_ = &client;
        served_last_ = client.number;
        mail.data = record.payload + slot_offset_;
        mail.size = slot_size_;
        mail.token = client.latest_token = client.token_base + record.position;
        mail.client = client.number;
        mail.aux = static_cast<uint32_t>(head);
        mail.function = static_cast<uint16_t>(head >> kFunctionShift);
        mail.kind = HDC_MAIL_SLOT;
        client.reader.take(record);
    }

    [[gnu::always_inline]] void release(Client &client, uint64_t token)
    {
        latest_ = nullptr;
        client.session->receiver.count_message(slot_size_);
        client.reader.release(token - client.token_base);
    }

    template <class Stopwatch>
    bool take_next(hdc_mail &mail, Stopwatch &stopwatch);
    void report_departure(Client &client, int reason, hdc_mail &mail);
    void start_round(bool more_have_mail);
    void drop_from_round(bool caught_up);
    void end_round();
    void serve_next(Client &client);
    void end_pin();
    void end(int reason);
    Client *holder_of(const hdc_mail &mail) const;
    Result<Client *> put_back(const hdc_mail &mail);
    Client *present_client(uint64_t number) const;
    Result<Client *> find(uint32_t number) const;
    Result<> check_open() const;

    BiasedLock lock_{LockLevel::pattern};
    size_t turns_left_ = 0; // until the next poll; 0 if the round is empty
    Client **turn_ = round_;
    Client **round_end_ = round_;
    const size_t slot_size_;
    const size_t slot_offset_ = slot_offset(slot_size_);
    Client *latest_ = nullptr; // set only while its latest slot is held and it has not departed
    uint32_t served_last_ = UINT32_MAX; // the next round starts after this number
    Client *round_[kMostPerPoll];
    size_t turns_per_poll_ = 1;
    int64_t polled_at_ = 0;
    Client *pinned_ = nullptr;
    std::vector<Client *> paused_; // for the pin; it has room for all
    int ended_ = 0;
    const uint32_t expected_;
    uint64_t joined_ = 0;
    size_t present_ = 0;
    const CompletionQueue::Owner queue_;
    const std::unique_ptr<Listener> listener_;
    std::vector<std::unique_ptr<Client>> clients_;
    ObserverSlot outer_member_; // last, so that it goes first
};

} // namespace hdc::mailbox
