// SPDX-License-Identifier: GPL-2.0 OR MIT
#pragma once

#include "completion/queue.hpp"
#include "mailbox/slot.hpp"
#include "session/in_place_reader.hpp"
#include "session/listener.hpp"

namespace hdc::mailbox {

// A mailbox's server. Any thread may call it, until one destroys it.
//
// Receives go round the clients that are known to have slots, and drop each that is found empty. A
// completion queue brings those back, and does the waiting. Its lock comes before the server's.
class Server {
public:
    static Result<std::unique_ptr<Server>> open(const char *name, size_t slot_size,
                                                uint32_t expected, const hdc_options *options);

    // The whole of a receive while the clients are busy.
    [[gnu::always_inline]] bool try_receive_quickly(hdc_mail &mail)
    {
        const Guard::Shortcut entered(gate_);
        if (!entered || turns_left_ == 0 || ready_.empty() || trace::watchers<HDC_OP_RECV>())
            [[unlikely]]
            return false;
        Client &client = ready_.front();
        if (!client.reader.has_next()) [[unlikely]]
            return false;
        const Head head = client.next_head();
        if (head & kCancelled) [[unlikely]]
            return false;
        deliver(client, head, mail);
        return true;
    }

    // The same for a free.
    [[gnu::always_inline]] bool try_free_quickly(const hdc_mail &mail)
    {
        const Guard::Shortcut entered(gate_);
        if (!entered) [[unlikely]]
            return false;
        Client *client = holder_of(mail);
        if (!client || client->departed || client->reader.credit_due()) [[unlikely]]
            return false;
        release(*client, mail);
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
    using Guard = Gate<GateLevel::middle>;
    using Lock = Guard::Lock;

    // Its fields are under the server's lock, and it is destroyed outside it.
    struct Client final : Member, RotaPlace<Client> {
        using Turn = RotaPlace<Client>;

        Client(Server &owner, OwnedSession accepted);
        ~Client() override { leave_queue(); }

        size_t collect(std::span<hdc_completion> room) override;
        bool arm() override;

        [[gnu::always_inline]] Head next_head() const
        {
            Head head;
            std::memcpy(&head, reader.next_payload(), sizeof head);
            compiler_fence();
            return head;
        }

        using Member::note_caught_up;

        Server &server;
        const OwnedSession link;
        const uint64_t token_base;
        uint64_t latest_token = 0;
        uint32_t number = 0;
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

    template <class Watch>
    Result<> receive_timed(hdc_mail &mail, Deadline &deadline, Watch &watch);
    Result<bool> poll(hdc_mail &mail, Deadline &deadline);
    Result<bool> admit(hdc_mail &mail);

    // The rest need the lock.
    [[gnu::always_inline]] void deliver(Client &client, Head head, hdc_mail &mail)
    {
        const auto [payload, position] = client.reader.take();
        mail = {.data = payload + sizeof(Head),
                .size = slot_size_,
                .token = client.latest_token = client.token_base + position,
                .client = client.number,
                .aux = static_cast<uint32_t>(head),
                .function = static_cast<uint16_t>(head >> kFunctionShift),
                .kind = HDC_MAIL_SLOT};
        ready_.turn();
        turns_left_--;
    }

    [[gnu::always_inline]] Client *holder_of(const hdc_mail &mail) const
    {
        Client *client = mail.client < clients_.size() ? clients_[mail.client].get() : nullptr;
        return client && client->reader.holds(mail.token - client->token_base) ? client : nullptr;
    }

    [[gnu::always_inline]] void release(Client &client, const hdc_mail &mail) const
    {
        client.reader.release(mail.token - client.token_base);
        client.reader.count_message(slot_size_);
    }

    bool take_next(hdc_mail &mail, Taken &taken);
    void see_off(Client &client, int reason, hdc_mail &mail, Taken &taken);
    void skip_cancelled(Client &client);
    void renew_turns();
    bool enlist(Client &client);
    void end_pin();
    Result<Client *> put_back(const hdc_mail &mail);
    Result<Client *> find(uint32_t number) const;
    Result<> check_open() const;

    Guard gate_;
    Rota<Client> ready_;
    unsigned turns_left_ = 0; // until the queue is asked for more clients
    const size_t slot_size_;
    unsigned stride_ = 1;
    int64_t renewed_at_ = 0;
    Client *pinned_ = nullptr;
    Client *deferred_ = nullptr; // goes behind those that the next poll enlists
    Rota<Client> set_aside_;     // would be ready but for the pin
    int ended_ = 0;
    const uint32_t expected_;
    uint64_t joined_ = 0;
    size_t present_ = 0;
    const CompletionQueue::Owner queue_;
    const std::unique_ptr<Listener> listener_;
    std::vector<std::unique_ptr<Client>> clients_;
};

} // namespace hdc::mailbox
