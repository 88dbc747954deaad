// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "api/completion.hpp"
#include "mailbox/mailer.hpp"
#include "mailbox/server.hpp"

using namespace hdc;
using namespace hdc::api;
using namespace hdc::mailbox;

namespace {

Server &unwrap(hdc_mailbox *mailbox)
{
    return *reinterpret_cast<Server *>(mailbox);
}

Mailer &unwrap(hdc_mailer *mailer)
{
    return *reinterpret_cast<Mailer *>(mailer);
}

// These stay out of line, so that the fast paths need no stack frame.

[[gnu::noinline]] int receive_slow_path(hdc_mailbox *mailbox, int64_t timeout_ns, hdc_mail *out)
{
    return guarded([&] { return unwrap(mailbox).receive(*out, Deadline(timeout_ns)); }, mailbox,
                   out);
}

[[gnu::noinline]] int free_slow_path(hdc_mailbox *mailbox, const hdc_mail *mail)
{
    return guarded([&] { return unwrap(mailbox).free(*mail); }, mailbox, mail);
}

[[gnu::noinline]] int alloc_slow_path(hdc_mailer *mailer, int64_t timeout_ns, hdc_slot *out)
{
    return guarded([&] { return hand_out(unwrap(mailer).alloc(Deadline(timeout_ns)), out); },
                   mailer, out);
}

[[gnu::noinline]] int post_slow_path(hdc_mailer *mailer, const hdc_slot *slot, Head head)
{
    return guarded([&] { return unwrap(mailer).post(*slot, head); }, mailer, slot);
}

[[gnu::noinline]] int wake_server(hdc_mailer *mailer)
{
    unwrap(mailer).wake();
    return 0;
}

} // namespace

int hdc_mailbox_open(const char *name, size_t slot_size, uint32_t clients,
                     const hdc_options *options, hdc_mailbox **out)
{
    return guarded([&] { return hand_out(Server::open(name, slot_size, clients, options), out); },
                   out);
}

int hdc_mailbox_recv(hdc_mailbox *mailbox, int64_t timeout_ns, hdc_mail *out)
{
    if (mailbox && out && unwrap(mailbox).try_receive_fast(*out)) [[likely]]
        return 0;
    return receive_slow_path(mailbox, timeout_ns, out);
}

int hdc_mailbox_free(hdc_mailbox *mailbox, const hdc_mail *mail)
{
    if (mailbox && mail && unwrap(mailbox).try_free_fast(*mail)) [[likely]]
        return 0;
    return free_slow_path(mailbox, mail);
}

int hdc_mailbox_rollback(hdc_mailbox *mailbox, const hdc_mail *mail)
{
    return guarded([&] { return unwrap(mailbox).rollback(*mail); }, mailbox, mail);
}

int hdc_mailbox_defer(hdc_mailbox *mailbox, const hdc_mail *mail)
{
    return guarded([&] { return unwrap(mailbox).defer(*mail); }, mailbox, mail);
}

int hdc_mailbox_pin(hdc_mailbox *mailbox, uint32_t client)
{
    return guarded([&] { return unwrap(mailbox).pin(client); }, mailbox);
}

int hdc_mailbox_unpin(hdc_mailbox *mailbox)
{
    return guarded([&] { return unwrap(mailbox).unpin(); }, mailbox);
}

int hdc_mailbox_get_client(hdc_mailbox *mailbox, uint32_t client, hdc_session_info *info,
                           hdc_session_stats *stats)
{
    return guarded([&] { return unwrap(mailbox).describe(client, info, stats); }, mailbox);
}

int hdc_mailbox_fd(hdc_mailbox *mailbox)
{
    return guarded([&] { return unwrap(mailbox).fd(); }, mailbox);
}

int hdc_cq_add_mailbox(hdc_cq *cq, hdc_mailbox *mailbox, uint64_t cookie)
{
    return guarded([&] { return unwrap(mailbox).add_to(unwrap(cq), cookie); }, cq, mailbox);
}

int hdc_cq_remove_mailbox(hdc_cq *cq, hdc_mailbox *mailbox)
{
    return guarded([&] { return unwrap(mailbox).remove_from(unwrap(cq)); }, cq, mailbox);
}

void hdc_mailbox_shutdown(hdc_mailbox *mailbox)
{
    if (mailbox && !unwrap(mailbox).origin.inherited())
        guarded([&] { return unwrap(mailbox).shut_down(), Result<>{}; });
}

void hdc_mailbox_close(hdc_mailbox *mailbox)
{
    if (mailbox && may_free(unwrap(mailbox).origin))
        delete &unwrap(mailbox);
    trace::flush_log();
}

int hdc_mailer_connect(const char *name, const hdc_options *options, int64_t timeout_ns,
                       hdc_mailer **out)
{
    return guarded(
        [&] { return hand_out(Mailer::connect(name, options, Deadline(timeout_ns)), out); }, out);
}

int hdc_mailer_alloc(hdc_mailer *mailer, int64_t timeout_ns, hdc_slot *out)
{
    if (mailer && out && unwrap(mailer).try_alloc_fast(*out)) [[likely]]
        return 0;
    return alloc_slow_path(mailer, timeout_ns, out);
}

int hdc_mailer_post(hdc_mailer *mailer, const hdc_slot *slot, uint16_t function, uint32_t aux)
{
    const Head head = Head{function} << kFunctionShift | aux;
    if (mailer && slot) [[likely]] {
        const Mailer::FastResult outcome = unwrap(mailer).try_post_fast(*slot, head);
        if (outcome == Mailer::FastResult::sent) [[likely]]
            return 0;
        if (outcome == Mailer::FastResult::sent_but_peer_waits)
            return wake_server(mailer);
    }
    return post_slow_path(mailer, slot, head);
}

int hdc_mailer_cancel(hdc_mailer *mailer, const hdc_slot *slot)
{
    return guarded([&] { return unwrap(mailer).cancel(*slot); }, mailer, slot);
}

int hdc_mailer_fd(hdc_mailer *mailer)
{
    return guarded([&] { return unwrap(mailer).fd(); }, mailer);
}

void hdc_mailer_shutdown(hdc_mailer *mailer)
{
    if (mailer && !unwrap(mailer).origin.inherited())
        unwrap(mailer).shut_down();
}

void hdc_mailer_close(hdc_mailer *mailer)
{
    if (mailer && may_free(unwrap(mailer).origin))
        delete &unwrap(mailer);
    trace::flush_log();
}
