// SPDX-License-Identifier: GPL-2.0 OR MIT
#pragma once

#include "bench/transports.hpp"

#include <hdc/jetty.h>
#include <hdc/mailbox.h>
#include <sys/resource.h>

// Transports through a completion queue, a jetty and a mailbox.
namespace bench {

constexpr const char *kJetty = "jetty";
constexpr const char *kMailbox = "mailbox";
constexpr const char *kQueue = "completion queue";
constexpr size_t kList = 32;
constexpr size_t kClients = 64;

inline std::vector<hdc_session *> meet_many(const Meeting &meeting, size_t count)
{
    rlimit limit{};
    getrlimit(RLIMIT_NOFILE, &limit);
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
    std::vector<hdc_session *> sessions;
    while (sessions.size() < count)
        sessions.push_back(meet(meeting));
    return sessions;
}

inline hdc_cq *queue_of(const std::vector<hdc_session *> &sessions)
{
    hdc_cq *cq;
    check(hdc_cq_open(nullptr, &cq));
    for (size_t i = 0; i < sessions.size(); i++)
        check(hdc_cq_add_session(cq, sessions[i], i));
    return cq;
}

// Both ends wait in a completion queue for each message of the first session.
struct QueuedTransport : HdcTransport {
    QueuedTransport(const Meeting &meeting, size_t idle)
        : QueuedTransport(meet_many(meeting, 1 + idle))
    {
    }

    explicit QueuedTransport(const std::vector<hdc_session *> &sessions)
        : HdcTransport(sessions[0]), cq(queue_of(sessions))
    {
    }

    void recv(void *buffer, size_t size) const
    {
        hdc_completion completions[kList];
        check(hdc_cq_poll(cq, completions, kList, HDC_FOREVER));
        check(hdc_recv(session, buffer, size, 0));
    }

    hdc_cq *cq;
};

// As a ping-pong transport it keeps one receive posted, and one buffer serves both directions.
struct JettyTransport {
    explicit JettyTransport(const Meeting &meeting)
    {
        check(hdc_jetty_open(meet(meeting), nullptr, &jetty));
    }

    size_t poll(hdc_completion *completions, size_t capacity) const
    {
        const size_t count = check(hdc_jetty_poll(jetty, completions, capacity, HDC_FOREVER));
        for (size_t i = 0; i < count; i++)
            if (completions[i].status != 0)
                die("a work request failed");
        return count;
    }

    void send(const void *data, size_t size) const
    {
        const hdc_send_request request{data, size, 0};
        hdc_completion completion;
        check(hdc_jetty_post_send(jetty, &request, 1));
        poll(&completion, 1);
    }

    void recv(void *buffer, size_t size) const
    {
        const hdc_recv_request request{buffer, size, 0};
        hdc_completion completion;
        check(hdc_jetty_post_recv(jetty, &request, 1));
        poll(&completion, 1);
    }

    hdc_jetty *jetty;
};

// The leader becomes `count` clients of its partner's mailbox, or the other way round.
struct Post {
    Post(const Meeting &meeting, bool serving, size_t slot_size, size_t count)
    {
        const std::string name = meeting.name + (serving == meeting.leader ? "-back" : "-forth");
        if (serving)
            check(hdc_mailbox_open(name.c_str(), slot_size, 0, nullptr, &mailbox));
        meeting.barrier();
        for (size_t i = 0; i < count; i++) {
            hdc_mail joined;
            check(serving ? hdc_mailbox_recv(mailbox, HDC_FOREVER, &joined)
                          : hdc_mailer_connect(name.c_str(), nullptr, HDC_FOREVER, &mailers[i]));
        }
    }

    hdc_mailbox *mailbox = nullptr;
    hdc_mailer *mailers[kClients] = {};
};

template <class Fill>
[[gnu::always_inline]] inline void post_slot(hdc_mailer *mailer, Fill fill)
{
    hdc_slot slot;
    check(hdc_mailer_alloc(mailer, HDC_FOREVER, &slot));
    fill(slot.data);
    check(hdc_mailer_post(mailer, &slot, 1, 0));
}

template <class Read>
[[gnu::always_inline]] inline void read_slot(hdc_mailbox *mailbox, Read read)
{
    hdc_mail mail;
    check(hdc_mailbox_recv(mailbox, HDC_FOREVER, &mail));
    read(mail);
    check(hdc_mailbox_free(mailbox, &mail));
}

// A mailbox each way. Slots are filled and read whole, as the plain calls copy them whole.
struct MailTransport {
    MailTransport(const Meeting &meeting, size_t slot_size)
    {
        const Post forth(meeting, !meeting.leader, slot_size, 1);
        const Post back(meeting, meeting.leader, slot_size, 1);
        mailbox = (meeting.leader ? back : forth).mailbox;
        mailer = (meeting.leader ? forth : back).mailers[0];
    }

    hdc_mailbox *mailbox;
    hdc_mailer *mailer;
};

} // namespace bench
