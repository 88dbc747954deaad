// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "api/completion.hpp"

#include "completion/session_member.hpp"

using namespace hdc;
using namespace hdc::api;

int hdc_cq_open(const hdc_options *options, hdc_cq **out)
{
    return guarded(
        [&]() -> Result<> {
            const hdc_wait_policy policy = HDC_TRY(Settings::from(options)).wait_policy;
            *out = reinterpret_cast<hdc_cq *>(HDC_TRY(CompletionQueue::open(policy)).release());
            return {};
        },
        out);
}

int hdc_cq_add_listener(hdc_cq *cq, hdc_listener *listener, uint64_t cookie)
{
    return guarded([&] { return add_to_queue(unwrap(cq), unwrap(listener), cookie); }, cq,
                   listener);
}

int hdc_cq_remove_listener(hdc_cq *cq, hdc_listener *listener)
{
    return guarded([&] { return remove_from_queue(unwrap(cq), unwrap(listener)); }, cq, listener);
}

int hdc_cq_add_session(hdc_cq *cq, hdc_session *session, uint64_t cookie)
{
    return guarded([&] { return add_to_queue(unwrap(cq), unwrap(session), cookie); }, cq, session);
}

int hdc_cq_pause_session(hdc_cq *cq, hdc_session *session, int paused)
{
    return guarded([&] { return pause_in_queue(unwrap(cq), unwrap(session), paused != 0); }, cq,
                   session);
}

int hdc_cq_remove_session(hdc_cq *cq, hdc_session *session)
{
    return guarded([&] { return remove_from_queue(unwrap(cq), unwrap(session)); }, cq, session);
}

ssize_t hdc_cq_poll(hdc_cq *cq, hdc_completion *completions, size_t capacity, int64_t timeout_ns)
{
    return guarded<ssize_t>(
        [&]() -> Result<size_t> {
            Deadline deadline(timeout_ns);
            return unwrap(cq).poll(HDC_TRY(room_for(completions, capacity)), deadline);
        },
        cq, completions);
}

int hdc_cq_fd(hdc_cq *cq)
{
    return guarded([&] { return unwrap(cq).fd(); }, cq);
}

void hdc_cq_wake(hdc_cq *cq)
{
    if (cq && !unwrap(cq).origin.inherited())
        unwrap(cq).wake();
}

void hdc_cq_shutdown(hdc_cq *cq)
{
    if (cq && !unwrap(cq).origin.inherited())
        unwrap(cq).shut_down();
}

void hdc_cq_close(hdc_cq *cq)
{
    if (cq && may_free(unwrap(cq).origin))
        CompletionQueue::Closer()(&unwrap(cq));
}
