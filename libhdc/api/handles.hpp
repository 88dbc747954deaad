// SPDX-License-Identifier: GPL-2.0 OR MIT
#pragma once

#include "api/boundary.hpp"
#include "session/connector.hpp"
#include "session/listener.hpp"

// The C handles are the library's objects under another name.
namespace hdc::api {

inline Session &unwrap(hdc_session *session)
{
    return *reinterpret_cast<Session *>(session);
}

inline Listener &unwrap(hdc_listener *listener)
{
    return *reinterpret_cast<Listener *>(listener);
}

inline Connector &unwrap(hdc_connector *connector)
{
    return *reinterpret_cast<Connector *>(connector);
}

inline void close_session(Session &session)
{
    if (may_free(session.origin()))
        Session::close(&session);
    else if (!session.origin().inherited())
        session.announce_close();
}

// For the calls that do not check the session's origin themselves.
template <class Call, class... Pointers>
int with_own_session(hdc_session *handle, Call call, const Pointers *...required)
{
    return guarded(
        [&]() -> decltype(call(unwrap(handle))) {
            HDC_TRY(unwrap(handle).origin().check());
            return call(unwrap(handle));
        },
        handle, required...);
}

} // namespace hdc::api
