// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "api/handles.hpp"

using namespace hdc;
using namespace hdc::api;

int hdc_session_fd(hdc_session *session)
{
    return with_own_session(session, [](Session &own) { return own.fd(); });
}

int hdc_session_room_fd(hdc_session *session)
{
    return with_own_session(session, [](Session &own) { return own.room_fd(); });
}

int hdc_session_poll(hdc_session *session, unsigned wanted)
{
    return with_own_session(session, [&](Session &own) -> Result<unsigned> {
        if (wanted & ~(HDC_READY_RECV | HDC_READY_SEND))
            return fail(EINVAL, "%#x has bits that enum hdc_ready lacks", wanted);
        return own.poll(wanted);
    });
}

int hdc_session_await_room(hdc_session *session, int64_t timeout_ns)
{
    return guarded([&] { return unwrap(session).sender.await_room(Deadline(timeout_ns)); },
                   session);
}

int hdc_session_alive(hdc_session *session)
{
    return with_own_session(session, [](Session &own) { return own.check_alive(); });
}

int hdc_session_get_info(hdc_session *session, hdc_session_info *out)
{
    return with_own_session(
        session, [&](Session &own) { return hand_out(Result<hdc_session_info>(own.info()), out); },
        out);
}

int hdc_session_get_stats(hdc_session *session, hdc_session_stats *out)
{
    return with_own_session(
        session,
        [&](Session &own) { return hand_out(Result<hdc_session_stats>(own.stats()), out); }, out);
}

int hdc_session_get_anticipation(hdc_session *session, hdc_anticipation *out)
{
    return with_own_session(
        session,
        [&](Session &own) { return hand_out(Result<hdc_anticipation>(own.anticipation()), out); },
        out);
}

int hdc_session_trim(hdc_session *session)
{
    return with_own_session(session, [](Session &own) {
        own.trim();
        return Result<>{};
    });
}

void hdc_session_shutdown(hdc_session *session)
{
    if (session && !unwrap(session).origin().inherited())
        unwrap(session).shut_down();
}

void hdc_session_close(hdc_session *session)
{
    if (session)
        close_session(unwrap(session));
    trace::flush_log();
}
