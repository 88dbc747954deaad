// SPDX-License-Identifier: GPL-2.0 OR MIT
// Completion queues, jetties and mailboxes, beside the plain C calls.
#include "bench/serving.hpp"
#include "bench/workloads.hpp"

#include <span>
#include <sys/epoll.h>

namespace bench {
namespace {

constexpr const char *kCrowdedQueue = "among 1,000 idle";
constexpr size_t kSmall = 32;

// Posts a list, and polls until all of it has completed.
template <class Request, auto post, class Size>
void run_lists(const JettyTransport &transport, std::byte *buffer, Size size, size_t list,
               size_t messages)
{
    constexpr bool kSending = std::is_same_v<Request, hdc_send_request>;
    Request requests[kList];
    hdc_completion completions[kList];
    for (size_t i = 0; i < list; i++)
        requests[i] = {buffer + i * size, size, i};
    for (size_t done = 0; done < messages; done += list) {
        const size_t count = std::min(list, messages - done);
        for (size_t i = 0; kSending && i < count; i++)
            write_message(buffer + i * size, size, done + i);
        check(post(transport.jetty, requests, count));
        for (size_t completed = 0; completed < count;)
            completed += transport.poll(completions, kList);
        for (size_t i = 0; !kSending && i < count; i++)
            check_message(buffer + i * size, size, done + i);
    }
}

// The buffers of a list fit the first-level cache, as the one buffer of the plain calls does.
Contender jetty_lists(size_t bytes)
{
    const size_t list = std::clamp<size_t>(16 * kKiB / bytes, 1, kList);
    const auto body = [=](const JettyTransport &transport, void *memory, Round &round) {
        auto *buffer = static_cast<std::byte *>(memory);
        with_size(bytes, [&](auto size) {
            if (round.leader)
                run_lists<hdc_send_request, hdc_jetty_post_send>(transport, buffer, size, list,
                                                                 round.iterations);
            else
                run_lists<hdc_recv_request, hdc_jetty_post_recv>(transport, buffer, size, list,
                                                                 round.iterations);
        });
    };
    return contender<JettyTransport>(kJetty, list * bytes, body);
}

Contender mailboxes(Work work, size_t bytes)
{
    const auto body = [=](MailTransport &transport, void *buffer,
                          Round &round) __attribute__((flatten)) {
        with_size(bytes, [&](auto size) {
            const auto send = [&](size_t i) {
                post_slot(transport.mailer, [&](void *slot) {
                    write_message(size == kSmall ? slot : std::memcpy(slot, buffer, size), size, i);
                });
            };
            const auto recv = [&](size_t i) {
                read_slot(transport.mailbox, [&](const hdc_mail &mail) {
                    check_message(size == kSmall ? mail.data : std::memcpy(buffer, mail.data, size),
                                  size, i);
                });
            };
            if (work == Work::latency)
                bounce(round, send, recv);
            else
                pour(round, send, recv);
        });
    };
    return contender<MailTransport>(kMailbox, bytes, body, bytes);
}

Case same_work(Work work, size_t size)
{
    const bool stream = work == Work::stream;
    Case result{(stream ? "serving stream " : "serving ping-pong ") + size_name(size),
                work,
                size,
                {copying<HdcTransport>(kHdc, work, size),
                 stream ? jetty_lists(size) : copying<JettyTransport>(kJetty, work, size)},
                {at_most(kJetty, 1.25, kHdc)}};
    if (stream && size == kSmall)
        result.contenders.push_back(copying<JettyTransport>("jetty, one by one", work, size));
    if (size <= HDC_MAILBOX_MAX_SLOT_SIZE) {
        result.contenders.push_back(mailboxes(work, size));
        result.targets.push_back(at_most(kMailbox, 1.25, kHdc));
    }
    return result;
}

Case one_among_idle()
{
    return {"serving one busy session",
            Work::latency,
            kSmall,
            {copying<HdcTransport>(kHdc, Work::latency, kSmall),
             copying<QueuedTransport>(kQueue, Work::latency, kSmall, size_t{0}),
             copying<QueuedTransport>(kCrowdedQueue, Work::latency, kSmall, size_t{1000})},
            {at_most(kCrowdedQueue, 2, kHdc)}};
}

// In the crowd cases the leader is all the clients, and sends on each in turn.
template <class Send>
void send_in_turn(const Round &round, Send send)
{
    for (size_t i = 0; i < round.iterations; i++)
        send(i % kClients, i / kClients);
}

struct SessionCrowd {
    explicit SessionCrowd(const Meeting &meeting)
        : sessions(meet_many(meeting, kClients)), cq(meeting.leader ? nullptr : queue_of(sessions))
    {
    }

    std::vector<hdc_session *> sessions;
    hdc_cq *cq;
};

const auto session_crowd = [](SessionCrowd &crowd, void *buffer, Round &round) {
    if (round.leader)
        return send_in_turn(round, [&](size_t client, size_t number) {
            const HdcTransport transport(crowd.sessions[client]);
            send_numbered(transport, buffer, kSmall, number);
        });
    size_t next[kClients] = {};
    for (size_t left = round.iterations; left > 0;) {
        hdc_completion news[kClients];
        const size_t count = check(hdc_cq_poll(crowd.cq, news, kClients, HDC_FOREVER));
        for (const hdc_completion &completion : std::span(news, count))
            for (; hdc_recv(crowd.sessions[completion.cookie], buffer, kSmall, 0) >= 0; left--)
                check_message(buffer, kSmall, next[completion.cookie]++);
    }
};

struct MailCrowd : Post {
    explicit MailCrowd(const Meeting &meeting) : Post(meeting, !meeting.leader, kSmall, kClients) {}
};

const auto mail_crowd = [](MailCrowd &crowd, void *, Round &round) {
    if (round.leader)
        return send_in_turn(round, [&](size_t client, size_t number) {
            post_slot(crowd.mailers[client],
                      [&](void *slot) { write_message(slot, kSmall, number); });
        });
    size_t next[kClients] = {};
    for (size_t i = 0; i < round.iterations; i++)
        read_slot(crowd.mailbox, [&](const hdc_mail &mail) {
            check_message(mail.data, kSmall, next[mail.client]++);
        });
};

struct SocketCrowd {
    explicit SocketCrowd(const Meeting &meeting) : epoll(epoll_create1(0))
    {
        for (uint64_t i = 0; i < kClients; i++) {
            sockets.emplace_back(meeting);
            epoll_event event{.events = EPOLLIN, .data = {.u64 = i}};
            epoll_ctl(epoll, EPOLL_CTL_ADD, sockets.back().socket, &event);
        }
    }

    int epoll;
    std::vector<UnixTransport> sockets;
};

const auto socket_crowd = [](SocketCrowd &crowd, void *buffer, Round &round) {
    if (round.leader)
        return send_in_turn(round, [&](size_t client, size_t number) {
            send_numbered(crowd.sockets[client], buffer, kSmall, number);
        });
    size_t next[kClients] = {};
    for (size_t left = round.iterations; left > 0;) {
        epoll_event events[kClients];
        const int count = epoll_wait(crowd.epoll, events, kClients, -1);
        for (int i = 0; i < count; i++) {
            const size_t client = events[i].data.u64;
            const size_t bytes = check(read(crowd.sockets[client].socket, buffer, kList * kSmall));
            for (size_t at = 0; at < bytes; at += kSmall, left--)
                check_message(static_cast<std::byte *>(buffer) + at, kSmall, next[client]++);
        }
    }
};

Case many_clients()
{
    return {"serving 64 clients",
            Work::stream,
            kSmall,
            {contender<SessionCrowd>(kQueue, kSmall, session_crowd),
             contender<MailCrowd>(kMailbox, 0, mail_crowd),
             contender<SocketCrowd>(kUnix, kList * kSmall, socket_crowd)}};
}

const Cases cases([] {
    std::vector<Case> all{one_among_idle(), many_clients()};
    for (const Work work : {Work::stream, Work::latency})
        for (const size_t size : {32, 1500, 300'000})
            all.push_back(same_work(work, size));
    return all;
});

} // namespace
} // namespace bench
