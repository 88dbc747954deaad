// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "mailbox/server.hpp"

#include "completion/session_member.hpp"

namespace hdc::mailbox {
namespace {

// Asking the queue costs several receives, so while they come fast it is done ever more seldom.
constexpr unsigned kLongestStride = 256;
constexpr int64_t kBriskStride = 40 * kMicrosecond;

constexpr size_t kNewsPerPoll = 64;

// A client that cancels slots without end keeps its turn for no more than a ringful.
constexpr size_t kMostSkips = ring::kSize / kCacheLine;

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

Server::Client::Client(Server &owner, OwnedSession accepted)
    : Member(*accepted), server(owner), link(std::move(accepted)),
      token_base(first_token(link->channel.info.id)),
      reader(link->receiver, payload_size(owner.slot_size_))
{
}

size_t Server::Client::collect(std::span<hdc_completion> room)
{
    const Lock lock(server.lock_);
    if (!joined || departed)
        return 0;
    if (InPlaceReader::Record next;
        !reader.peek(next) && link->receiver.look() == Receiver::Next::nothing)
        return 0;
    if (!server.enlist(*this))
        return 0;
    room[0].events = HDC_CQ_DATA;
    return 1;
}

bool Server::Client::arm()
{
    const Lock lock(server.lock_);
    return !joined || departed || Turn::list() == &server.set_aside_ ||
           arm_session({.data = true, .room = false, .end = true});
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
    auto queue = HDC_TRY(CompletionQueue::open(HDC_TRY(Settings::from(options)).wait_policy));
    const hdc_options adapted = session_options(options);
    auto listener = HDC_TRY(Listener::open(name, &adapted));
    HDC_TRY(add_to_queue(*queue, *listener, 0));
    return std::unique_ptr<Server>(
        new Server(std::move(listener), std::move(queue), slot_size, expected));
}

// Goes round for a moment without the queue. Anything but a plain slot is left to the caller.
[[gnu::always_inline]] inline bool Server::linger(hdc_mail &mail)
{
    const Lock lock(lock_);
    if (renewal_due() || ready_.empty() || trace::timing_wanted<HDC_OP_RECV>())
        return false;
    Channel &channel = ready_.front().link->channel;
    if (channel.settings.wait_policy == HDC_WAIT_SLEEP || channel.shares_cpu_with_peer())
        return false;
    const uint64_t bytes = delivered_ * ring::record_size(payload_size(slot_size_));
    if (ready_.front().reader.is_empty() && pacer_.should_hold_off(delivered_, bytes, 0))
        relax_for(pacer_.duration());
    for (; !ready_.empty(); cpu_relax()) {
        for (size_t left = ready_.size(); left > 0; left--) {
            Client &client = ready_.front();
            if (!client.reader.is_empty())
                return try_deliver(client, mail);
            if (++client.misses < Spinner::kLingeringPolls)
                ready_.turn();
            else
                client.Turn::unlink();
        }
    }
    return false;
}

Result<> Server::receive(hdc_mail &mail, Deadline deadline)
{
    HDC_TRY(origin.check());
    if (!deadline.immediate() && linger(mail))
        return {};
    return trace::with_stopwatch<HDC_OP_RECV>(
        [&](auto &stopwatch) { return receive_timed(mail, deadline, stopwatch); });
}

template <class Timer>
Result<> Server::receive_timed(hdc_mail &mail, Deadline &deadline, Timer &stopwatch)
{
    Taken taken;
    for (bool polled = false;; polled = true) {
        bool busy;
        {
            const Lock lock(lock_);
            HDC_TRY(check_open());
            if (renewal_due() && polled)
                renew_turns();
            if (!renewal_due() && take_next(mail, taken))
                break;
            busy = !ready_.empty();
        }
        if (polled && deadline.passed())
            return deadline.expired(kNoMail);
        Deadline at_once(0);
        const Result<bool> admitted = poll(mail, busy ? at_once : deadline);
        stopwatch.lap(stopwatch.idle);
        if (admitted && (*admitted || try_receive_fast(mail)))
            return {};
        if (!admitted && !failed_with(admitted, EAGAIN) && !failed_with(admitted, ESHUTDOWN))
            return Failure(admitted.error());
    }
    stopwatch.lap(stopwatch.poll);
    if (taken.source)
        taken.source->reader.report(stopwatch, slot_size_, taken.stamp);
    if (taken.last) {
        queue_->shut_down();
        listener_->clients.shut_down();
    }
    return {};
}

// Enlists the clients that have something. Says whether `mail` announces a new one.
[[gnu::always_inline]] inline Result<bool> Server::poll(hdc_mail &mail, Deadline &deadline)
{
    hdc_completion room[kNewsPerPoll];
    const size_t count = HDC_TRY(queue_->poll(room, deadline));
    for (const hdc_completion &completion : std::span(room, count))
        if (completion.events == HDC_CQ_CONNECTION)
            return admit(mail);
    return false;
}

Result<bool> Server::admit(hdc_mail &mail)
{
    {
        // Clients that keep coming must not starve those that are here.
        const Lock lock(lock_);
        HDC_TRY(check_open());
        grant_turns(ready_.size());
    }
    OwnedSession session(HDC_TRY(listener_->accept(Deadline(0))).release());
    auto made = std::make_unique<Client>(*this, std::move(session));
    HDC_TRY(queue_->add(*made, 0));

    const Lock lock(lock_);
    HDC_TRY(check_open());
    auto place = std::find(clients_.begin(), clients_.end(), nullptr);
    if (place == clients_.end())
        place = clients_.emplace(place);
    Client &client = *(*place = std::move(made));
    client.number = static_cast<uint32_t>(place - clients_.begin());
    client.joined = true;
    joined_++;
    present_++;
    // If the client has gone already, its departure is reported in due course.
    const Welcome welcome{Welcome::kMagic, slot_size_};
    std::ignore = client.link->sender.send(&welcome, sizeof welcome, Deadline(0));
    client.notify();
    mail = news(HDC_MAIL_JOINED, client.number);
    return true;
}

Result<> Server::free(const hdc_mail &mail)
{
    HDC_TRY(origin.check());
    std::unique_ptr<Client> gone;
    const Lock lock(lock_);
    Client *client = holder_of(mail);
    if (!client)
        return stale_mail();
    release(*client, mail.token);
    if (client->departed && !client->reader.holds_any())
        gone = std::move(clients_[client->number]);
    else if (client->reader.credit_due())
        client->reader.give_credit();
    return {};
}

Result<> Server::rollback(const hdc_mail &mail)
{
    HDC_TRY(origin.check());
    const Lock lock(lock_);
    Client &client = *HDC_TRY(put_back(mail));
    if (enlist(client)) {
        ready_.push_front(client);
        grant_turns(1);
    }
    return {};
}

Result<> Server::defer(const hdc_mail &mail)
{
    HDC_TRY(origin.check());
    const Lock lock(lock_);
    Client &client = *HDC_TRY(put_back(mail));
    end_pin();
    ready_.push_back(client);
    deferred_ = &client;
    renew_at_ = 0;
    return {};
}

Result<> Server::pin(uint32_t number)
{
    HDC_TRY(origin.check());
    const Lock lock(lock_);
    Client &client = *HDC_TRY(find(number));
    while (!ready_.empty())
        set_aside_.push_back(ready_.front());
    pinned_ = &client;
    ready_.push_back(client);
    client.notify();
    return {};
}

Result<> Server::unpin()
{
    HDC_TRY(origin.check());
    const Lock lock(lock_);
    end_pin();
    return {};
}

Result<> Server::describe(uint32_t number, hdc_session_info *info, hdc_session_stats *stats)
{
    HDC_TRY(origin.check());
    const Lock lock(lock_);
    const Session &session = *HDC_TRY(find(number))->link;
    if (info)
        *info = session.channel.info;
    if (stats)
        *stats = session.stats();
    return {};
}

void Server::shut_down()
{
    {
        const Lock lock(lock_);
        ended_ = ended_ ?: ESHUTDOWN;
        renew_at_ = 0;
        for (const auto &client : clients_)
            if (client)
                client->link->shut_down();
    }
    queue_->shut_down();
    listener_->clients.shut_down();
}

bool Server::take_next(hdc_mail &mail, Taken &taken)
{
    for (size_t skips_left = kMostSkips; !ready_.empty() && skips_left > 0;) {
        Client &client = ready_.front();
        InPlaceReader::Record record;
        const Result<bool> found =
            client.reader.peek(record) ? true : client.reader.find_next(record);
        if (failed_with(found, ECONNRESET) && client.reader.skip_unposted(HDC_MAILBOX_MAX_ALLOCS))
            continue;
        if (!found) {
            report_departure(client, found.error().code, mail, taken);
            return true;
        }
        if (!*found) {
            client.Turn::unlink();
            continue;
        }
        if (const Head head = head_of(record); !(head & kCancelled)) {
            taken.source = &client;
            taken.stamp = client.reader.next_stamp();
            deliver(client, record, head, mail);
            return true;
        }
        client.reader.take(record);
        client.reader.release(record.position);
        if (client.reader.credit_due())
            client.reader.give_credit();
        skips_left--;
    }
    if (!ready_.empty())
        ready_.turn();
    return false;
}

void Server::report_departure(Client &client, int reason, hdc_mail &mail, Taken &taken)
{
    mail = news(reason == EPIPE        ? HDC_MAIL_QUIT
                : reason == ECONNRESET ? HDC_MAIL_DIED
                                       : HDC_MAIL_FAULTY,
                client.number);
    client.departed = true;
    client.latest_token = 0;
    latest_ = nullptr;
    client.Turn::unlink();
    if (pinned_ == &client)
        end_pin();
    if (deferred_ == &client)
        deferred_ = nullptr;
    if (!client.reader.holds_any())
        taken.gone = std::move(clients_[client.number]);
    taken.last = --present_ == 0 && expected_ > 0 && joined_ >= expected_;
    if (taken.last)
        ended_ = EPIPE;
}

void Server::renew_turns()
{
    const int64_t now = rough_ns();
    const bool brisk = now - std::exchange(renewed_at_, now) < kBriskStride;
    stride_ = brisk ? std::min(2 * stride_, kLongestStride) : 1;
    grant_turns(std::max<size_t>(stride_, ready_.size()));
    if (Client *deferred = std::exchange(deferred_, nullptr); deferred && !pinned_)
        ready_.push_back(*deferred);
}

// Says whether the client will be served.
bool Server::enlist(Client &client)
{
    List<Client> &list = pinned_ && pinned_ != &client ? set_aside_ : ready_;
    if (!client.Turn::list())
        list.push_back(client);
    return &list == &ready_;
}

void Server::end_pin()
{
    while (!set_aside_.empty()) {
        set_aside_.front().notify();
        ready_.push_back(set_aside_.front());
    }
    // It has had its turns.
    if (Client *pinned = std::exchange(pinned_, nullptr); pinned && pinned->Turn::list())
        ready_.push_back(*pinned);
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
    client->notify();
    return client;
}

Result<Server::Client *> Server::find(uint32_t number) const
{
    if (number >= clients_.size() || !clients_[number] || clients_[number]->departed)
        return fail(ENOENT, "the mailbox has no client %u", number);
    return clients_[number].get();
}

Result<> Server::check_open() const
{
    if (ended_ == 0)
        return {};
    return fail_plainly(ended_, ended_ == EPIPE ? "all of the mailbox's clients have left"
                                                : "the mailbox has been shut down");
}

} // namespace hdc::mailbox
