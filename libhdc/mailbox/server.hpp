// SPDX-License-Identifier: GPL-2.0 OR MIT
#pragma once

#include "completion/queue.hpp"
#include "mailbox/slot.hpp"
#include "session/in_place_reader.hpp"
#include "session/listener.hpp"

namespace hdc::mailbox {

// A mailbox's server. Any thread may call it, until one destroys it.
//
// Receives go round the clients that have had slots lately, and drop those that stay empty. A
// completion queue brings those back, and does the waiting. Its lock comes before the server's.
class Server {
public:
    static Result<std::unique_ptr<Server>> open(const char *name, size_t slot_size,
                                                uint32_t expected, const hdc_options *options);

    // The whole of a receive while the clients are busy.
    [[gnu::always_inline]] bool try_receive_fast(hdc_mail &mail)
    {
        const Guard::FastGuard entered(lock_);
        if (!entered || renewal_due() || ready_.empty() || trace::timing_wanted<HDC_OP_RECV>())
            [[unlikely]]
            return false;
        return try_deliver(ready_.front(), mail);
    }

    // The same for the free of the slot that came last.
    [[gnu::always_inline]] bool try_free_fast(const hdc_mail &mail)
    {
        const Guard::FastGuard entered(lock_);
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

    const Origin origin;

private:
    using Guard = BiasedLock<LockLevel::middle>;
    using Lock = Guard::Lock;

    // Its fields are under the server's lock, and it is destroyed outside it.
    struct Client final : Member, ListNode<Client> {
        using Turn = ListNode<Client>;

        Client(Server &owner, OwnedSession accepted);
        ~Client() override { leave_queue(); }

        size_t collect(std::span<hdc_completion> room) override;
        bool arm() override;

        Server &server;
        const OwnedSession link;
        const uint64_t token_base;
        uint64_t latest_token = 0;
        uint32_t number = 0;
        unsigned misses = 0; // looks that have found it empty in a row
        bool joined = false;
        bool departed = false;
        InPlaceReader reader;
    };

    // What a receive finishes once it has dropped the lock.
    struct Taken {
        Client *source = nullptr;
        uint64_t stamp = 0;
        std::unique_ptr<Client> gone;
        bool last = false;
    };

    Server(std::unique_ptr<Listener> listener, CompletionQueue::Owner queue, size_t slot_size,
           uint32_t expected);

    bool linger(hdc_mail &mail);
    template <class Timer>
    Result<> receive_timed(hdc_mail &mail, Deadline &deadline, Timer &stopwatch);
    Result<bool> poll(hdc_mail &mail, Deadline &deadline);
    Result<bool> admit(hdc_mail &mail);

    [[gnu::always_inline]] static Head head_of(const InPlaceReader::Record &record)
    {
        return __atomic_load_n(reinterpret_cast<const Head *>(record.payload), __ATOMIC_RELAXED);
    }

    // The rest need the lock.
    [[gnu::always_inline]] bool try_deliver(Client &client, hdc_mail &mail)
    {
        InPlaceReader::Record record;
        if (!client.reader.peek(record)) [[unlikely]]
            return false;
        const Head head = head_of(record);
        if (head & kCancelled) [[unlikely]]
            return false;
        deliver(client, record, head, mail);
        return true;
    }

    [[gnu::always_inline]] void deliver(Client &client, const InPlaceReader::Record &record,
                                        Head head, hdc_mail &mail)
    {
        ready_.turn();
        delivered_++;
        client.misses = 0;
        latest_ = &client;
        mail.data = record.payload + sizeof(Head);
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
        client.reader.count_message(slot_size_);
        client.reader.release(token - client.token_base);
    }

    bool renewal_due() const { return delivered_ >= renew_at_; }
    void grant_turns(size_t least) { renew_at_ = std::max(renew_at_, delivered_ + least); }
    Client *holder_of(const hdc_mail &mail) const;
    bool take_next(hdc_mail &mail, Taken &taken);
    void report_departure(Client &client, int reason, hdc_mail &mail, Taken &taken);
    void renew_turns();
    bool enlist(Client &client);
    void end_pin();
    Result<Client *> put_back(const hdc_mail &mail);
    Result<Client *> find(uint32_t number) const;
    Result<> check_open() const;

    Guard lock_;
    List<Client> ready_;
    uint64_t delivered_ = 0;
    uint64_t renew_at_ = 0; // when the queue is next asked for more clients
    const size_t slot_size_;
    Client *latest_ = nullptr; // set only while its latest slot is held and it has not departed
    unsigned stride_ = 1;
    int64_t renewed_at_ = 0;
    Client *pinned_ = nullptr;
    Client *deferred_ = nullptr; // goes behind those that the next poll enlists
    List<Client> set_aside_;     // would be ready but for the pin
    Pacer pacer_;
    int ended_ = 0;
    const uint32_t expected_;
    uint64_t joined_ = 0;
    size_t present_ = 0;
    const CompletionQueue::Owner queue_;
    const std::unique_ptr<Listener> listener_;
    std::vector<std::unique_ptr<Client>> clients_;
};

} // namespace hdc::mailbox
