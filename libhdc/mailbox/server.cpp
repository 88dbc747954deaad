// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "mailbox/server.hpp"

#include "completion/session_member.hpp"
#include "session/receiver_inline.hpp"

namespace hdc::mailbox {
namespace {

// While receives come fast, there are ever more of them between polls.
constexpr size_t kMostTurnsPerPoll = 256;
constexpr int64_t kLongestBetweenPolls = 40 * kMicrosecond;

// A client that cancels slots without end keeps its turn for no more than a ringful.
constexpr size_t kMostSkips = ring::kSize / kCacheLine;

// Clients can cause polls that lead to no mail, and must not keep a call past its deadline so.
constexpr int kMostFutilePolls = 4;

constexpr uint64_t kListenerCookie = UINT64_MAX; // a session's is its client's number
constexpr const char *kNoMail = "no client has posted";

Failure stale_mail()
{
    return fail_plainly(ESTALE, "the mail is not a slot that this mailbox holds");
}

hdc_mail news(hdc_mail_kind kind, uint32_t client)
{
    hdc_mail mail{};
    mail.kind = kind;
    mail.client = client;
    return mail;
}

} // namespace

// The mailbox in a user's completion queue.
class Server::OuterMember final : public Member {
public:
    explicit OuterMember(Server &server)
        : Member({.fd = server.queue_->fd_for_outer_queue(),
                  .in_memory = true,
                  .forecast = server.queue_.get()}),
          server_(server), inner_(*server.queue_)
    {
    }

    ~OuterMember() override { leave_queue(); }

private:
    void start() override { end_reported_ = false; }

    size_t collect(Completions out) override
    {
        const Result<bool> work = !end_reported_ ? server_.has_work() : false;
        if (!work.value_or(true))
            return 0;
        end_reported_ = !work;
        out[0] = work ? hdc_completion{cookie(), 0, 0, HDC_CQ_DATA, 0}
                      : hdc_completion{cookie(), 0, 0, HDC_CQ_ENDED, -work.error().code};
        return 1;
    }

    int64_t arm() override { return end_reported_ ? kNever : inner_.arm_all(); }
    Spin spin_kind() override { return inner_.spin_kind(); }

    Server &server_;
    CompletionQueue &inner_;
    bool end_reported_ = false;
};

Server::Client::Client(OwnedSession accepted, size_t slot_size, uint32_t free_number)
    : session(std::move(accepted)), token_base(first_token(session->info().id)),
      number(free_number), reader(*session, payload_size(slot_size))
{
}

Server::Server(std::unique_ptr<Listener> listener, CompletionQueue::Owner queue, size_t slot_size,
               uint32_t expected)
    : slot_size_(slot_size), expected_(expected), queue_(std::move(queue)),
      listener_(std::move(listener))
{
}

Result<std::unique_ptr<Server>> Server::open(const char *name, size_t slot_size, uint32_t expected,
                                             const hdc_options *options)
{
    if (slot_size > HDC_MAILBOX_MAX_SLOT_SIZE)
        return fail(EINVAL, "a slot of %zu bytes is above the limit of %d", slot_size,
                    HDC_MAILBOX_MAX_SLOT_SIZE);
    const hdc_wait_policy policy = HDC_TRY(Settings::from(options)).wait_policy;
    auto queue = HDC_TRY(CompletionQueue::open(policy, LockLevel::nested_queue));
    const hdc_options adapted = session_options(options);
    auto listener = HDC_TRY(Listener::open(name, &adapted, handshake::Kind::mailbox, slot_size));
    HDC_TRY(add_to_queue(*queue, *listener, kListenerCookie));
    return std::unique_ptr<Server>(
        new Server(std::move(listener), std::move(queue), slot_size, expected));
}

Result<> Server::add_to(CompletionQueue &outer, uint64_t cookie)
{
    HDC_TRY(origin.check());
    return outer.add_as<OuterMember>(outer_member_, cookie, *this);
}

Result<> Server::remove_from(CompletionQueue &outer)
{
    HDC_TRY(origin.check());
    return outer.remove_as<OuterMember>(outer_member_.get());
}

// Waits a moment for the only client of the round.
[[gnu::always_inline]] inline bool Server::spin_briefly(hdc_mail &mail)
{
    const Guard guard(lock_);
    if (!may_go_round() || round_end_ != round_ + 1)
        return false;
    Client &client = **turn_;
    if (try_deliver(mail))
        return true;
    client.reader.update_session();
    return client.session->receiver.spin_briefly() && try_deliver(mail);
}

Result<> Server::receive(hdc_mail &mail, Deadline deadline)
{
    HDC_TRY(origin.check());
    if (!deadline.immediate() && spin_briefly(mail))
        return {};
    return trace::with_stopwatch<HDC_OP_RECV>(
        [&](auto &stopwatch) { return receive_timed(mail, deadline, stopwatch); });
}

template <class Stopwatch>
Result<> Server::receive_timed(hdc_mail &mail, Deadline &deadline, Stopwatch &stopwatch)
{
    for (int futile_polls = 0;;) {
        {
            const Guard guard(lock_);
            HDC_TRY(check_open());
            if (take_next(mail, stopwatch))
                return {};
        }
        if (futile_polls >= kMostFutilePolls && deadline.passed()) {
            queue_->wake(); // an event loop has to come back
            return deadline.expired(kNoMail);
        }
        const Result<Finding> polled = poll(deadline);
        stopwatch.lap(stopwatch.idle);
        if (failed_with(polled, ESHUTDOWN))
            continue;
        if (!polled)
            return failed_with(polled, EINTR) ? Failure(polled.error()) : deadline.expired(kNoMail);
        if (*polled == Finding::connection) {
            if (const Result<> admitted = admit(mail);
                !failed_with(admitted, EAGAIN) && !failed_with(admitted, ESHUTDOWN))
                return admitted;
        } else if (try_receive_fast(mail)) {
            return {};
        }
        futile_polls += *polled != Finding::paused_clients;
    }
}

// Starts a round of the clients that have something, unless another thread has just done so.
[[gnu::always_inline]] inline Result<Server::Finding> Server::poll(Deadline &deadline)
{
    hdc_completion out[kMostPerPoll];
    const size_t count = HDC_TRY(queue_->poll(out, deadline));
    Finding polled = Finding::nothing_else;
    const Guard guard(lock_);
    const bool in_round = round_end_ != round_;
    for (const hdc_completion &completion : std::span(out, ended_ ? 0 : count)) {
        Client *client = present_client(completion.cookie);
        if (completion.cookie == kListenerCookie) {
            polled = Finding::connection;
        } else if (client && pinned_ && client != pinned_) {
            if (!std::exchange(client->paused, true)) {
                paused_.push_back(client);
                std::ignore = pause_in_queue(*queue_, *client->session, true);
            }
            polled = polled == Finding::connection ? polled : Finding::paused_clients;
        } else if (client && !in_round) {
            *round_end_++ = client;
        }
    }
    if (!in_round && round_end_ != round_)
        start_round(count == kMostPerPoll);
    return polled;
}

// If more clients have mail than a poll can name, each of these gets one turn.
void Server::start_round(bool more_have_mail)
{
    const std::span clients(round_, round_end_);
    if (!std::ranges::is_sorted(clients, {}, &Client::number))
        std::ranges::sort(clients, {}, &Client::number);
    turn_ = std::ranges::upper_bound(round_, round_end_, served_last_, {}, &Client::number);
    turn_ = turn_ == round_end_ ? round_ : turn_;
    const int64_t now = rough_ns();
    const bool fast = now - std::exchange(polled_at_, now) < kLongestBetweenPolls;
    turns_per_poll_ = fast ? std::min(2 * turns_per_poll_, kMostTurnsPerPoll) : 1;
    turns_left_ = more_have_mail ? clients.size() : std::max(clients.size(), turns_per_poll_);
}

// Fails once the mailbox has ended. It neither allocates nor waits.
Result<bool> Server::has_work()
{
    for (bool may_find_more = true;;) {
        {
            const Guard guard(lock_);
            HDC_TRY(check_open());
            for (SlotReader::Record record; round_end_ != round_; drop_from_round(true))
                if ((*turn_)->reader.find_next(record).value_or(true))
                    return true;
        }
        if (!may_find_more)
            return false;
        Deadline at_once(0);
        const Result<Finding> polled = poll(at_once);
        if (polled == Finding::connection)
            return true;
        may_find_more = polled == Finding::paused_clients;
    }
}

Result<> Server::admit(hdc_mail &mail)
{
    OwnedSession session(HDC_TRY(listener_->accept(Deadline(0))).release());
    const Guard guard(lock_);
    HDC_TRY(check_open());
    auto place = std::find(clients_.begin(), clients_.end(), nullptr);
    if (place == clients_.end())
        place = clients_.emplace(place);
    paused_.reserve(clients_.capacity());
    const auto number = static_cast<uint32_t>(place - clients_.begin());
    auto client = std::make_unique<Client>(std::move(session), slot_size_, number);
    HDC_TRY(add_to_queue(*queue_, *client->session, number, EndReport::repeats));
    // The client posts nothing before this welcome, so a failure above loses no mail. If it has
    // gone already, its departure is reported in due course.
    std::ignore = client->session->sender.send(nullptr, 0, Deadline(0));
    *place = std::move(client);
    joined_++;
    present_++;
    mail = news(HDC_MAIL_JOINED, number);
    return {};
}

Result<> Server::free(const hdc_mail &mail)
{
    HDC_TRY(origin.check());
    const Guard guard(lock_);
    Client *client = holder_of(mail);
    if (!client)
        return stale_mail();
    release(*client, mail.token);
    if (client->departed && !client->reader.holds_any())
        clients_[client->number].reset();
    else if (client->reader.credit_due())
        client->reader.update_session();
    return {};
}

Result<> Server::rollback(const hdc_mail &mail)
{
    HDC_TRY(origin.check());
    const Guard guard(lock_);
    Client &client = *HDC_TRY(put_back(mail));
    if (!pinned_ || pinned_ == &client)
        serve_next(client);
    return {};
}

Result<> Server::defer(const hdc_mail &mail)
{
    HDC_TRY(origin.check());
    const Guard guard(lock_);
    const Client *client = HDC_TRY(put_back(mail));
    end_pin();
    end_round();
    served_last_ = client->number;
    return {};
}

Result<> Server::pin(uint32_t number)
{
    HDC_TRY(origin.check());
    const Guard guard(lock_);
    Client &client = *HDC_TRY(find(number));
    if (pinned_ != &client)
        end_pin();
    pinned_ = &client;
    end_round();
    serve_next(client);
    return {};
}

Result<> Server::unpin()
{
    HDC_TRY(origin.check());
    const Guard guard(lock_);
    end_pin();
    return {};
}

Result<> Server::describe(uint32_t number, hdc_session_info *info, hdc_session_stats *stats)
{
    HDC_TRY(origin.check());
    const Guard guard(lock_);
    const Session &session = *HDC_TRY(find(number))->session;
    if (info)
        *info = session.info();
    if (stats)
        *stats = session.stats();
    return {};
}

void Server::shut_down()
{
    const Guard guard(lock_);
    for (const auto &client : clients_)
        if (client)
            client->session->shut_down();
    end(ESHUTDOWN);
}

void Server::end(int reason)
{
    ended_ = ended_ ?: reason;
    end_round();
    queue_->shut_down();
    listener_->clients.shut_down();
}

// If there is nothing, the round has ended.
template <class Stopwatch>
bool Server::take_next(hdc_mail &mail, Stopwatch &stopwatch)
{
    for (size_t skips_left = kMostSkips; turns_left_ > 0;) {
        Client &client = **turn_;
        SlotReader::Record record;
        const Result<bool> found =
            client.reader.peek(record) ? true : client.reader.find_next(record);
        if (failed_with(found, ECONNRESET) && client.reader.skip_unposted(HDC_MAILBOX_MAX_ALLOCS))
            continue;
        if (!found) {
            report_departure(client, found.error().code, mail);
            return true;
        }
        if (!*found || skips_left == 0) {
            drop_from_round(!*found);
        } else if (const Head head = head_of(record); head & kCancelled) {
            client.reader.take(record);
            client.reader.release(record.position);
            if (client.reader.credit_due())
                client.reader.update_session();
            skips_left--;
        } else {
            const uint64_t stamp = client.reader.next_stamp();
            deliver(client, record, head, mail);
            stopwatch.lap(stopwatch.poll);
            client.session->receiver.report(stopwatch, slot_size_,
                                            ring::age_ns(stamp, stopwatch.last_lap_ns()));
            return true;
        }
    }
    end_round();
    return false;
}

// For the client whose turn it is.
void Server::report_departure(Client &client, int reason, hdc_mail &mail)
{
    mail = news(reason == EPIPE        ? HDC_MAIL_QUIT
                : reason == ECONNRESET ? HDC_MAIL_DIED
                                       : HDC_MAIL_FAULTY,
                client.number);
    client.departed = true;
    client.latest_token = 0;
    latest_ = nullptr;
    drop_from_round(false);
    if (pinned_ == &client)
        end_pin();
    if (client.reader.holds_any())
        std::ignore = remove_from_queue(*queue_, *client.session);
    else
        clients_[client.number].reset();
    if (--present_ == 0 && expected_ > 0 && joined_ >= expected_)
        end(EPIPE);
}

// Removes the client whose turn it is.
void Server::drop_from_round(bool caught_up)
{
    (*turn_)->reader.update_session(caught_up);
    round_end_ = std::move(turn_ + 1, round_end_, turn_);
    turn_ = turn_ == round_end_ ? round_ : turn_;
    turns_left_ = round_end_ == round_ ? 0 : turns_left_;
}

// The queue may name a client whose session is behind its reader, but the next round corrects that.
void Server::end_round()
{
    turn_ = round_end_ = round_;
    turns_left_ = 0;
}

void Server::serve_next(Client &client)
{
    std::rotate(round_, std::exchange(turn_, round_), round_end_);
    Client **place = std::find(round_, round_end_, &client);
    if (place == std::end(round_)) {
        end_round();
        place = round_;
    }
    if (place == round_end_)
        *round_end_++ = &client;
    std::rotate(round_, place, place + 1);
    turns_left_ += ended_ == 0;
}

void Server::end_pin()
{
    if (!std::exchange(pinned_, nullptr))
        return;
    for (Client *client : paused_) {
        client->paused = false;
        std::ignore = pause_in_queue(*queue_, *client->session, false);
    }
    paused_.clear();
    end_round();
}

Server::Client *Server::holder_of(const hdc_mail &mail) const
{
    Client *client = mail.client < clients_.size() ? clients_[mail.client].get() : nullptr;
    return client && client->reader.holds(mail.token - client->token_base) ? client : nullptr;
}

Result<Server::Client *> Server::put_back(const hdc_mail &mail)
{
    HDC_TRY(check_open());
    Client *client = holder_of(mail);
    if (!client)
        return stale_mail();
    if (client->latest_token != mail.token)
        return fail_plainly(EINVAL, "more has been received from that client since");
    client->latest_token = 0;
    latest_ = nullptr;
    client->reader.put_back(mail.token - client->token_base);
    // The queue may have armed the session, which will not ring for that slot again.
    client->session->observer().get()->notify();
    return client;
}

Server::Client *Server::present_client(uint64_t number) const
{
    Client *client = number < clients_.size() ? clients_[number].get() : nullptr;
    return client && !client->departed ? client : nullptr;
}

Result<Server::Client *> Server::find(uint32_t number) const
{
    if (Client *client = present_client(number))
        return client;
    return fail(ENOENT, "the mailbox has no client %u", number);
}

Result<> Server::check_open() const
{
    if (ended_ == 0)
        return {};
    return fail_plainly(ended_, ended_ == EPIPE ? "all of the mailbox's clients have left"
                                                : "the mailbox has been shut down");
}

} // namespace hdc::mailbox
