// SPDX-License-Identifier: GPL-2.0 OR MIT
#pragma once

// Jetties in C++23: an owner over the calls of <hdc/jetty.h>, which documents each one.

#if __cplusplus <= 202002L
#error "<hdc/jetty.hpp> needs C++23. With an older standard, include <hdc/jetty.h>."
#else

#include <hdc/cq.hpp>
#include <hdc/jetty.h>

namespace hdc {
inline namespace v0 {

using JettyOptions = hdc_jetty_options;
using SendRequest = hdc_send_request;
using RecvRequest = hdc_recv_request;

// Any thread may call it.
class Jetty : public detail::Owned<hdc_jetty, hdc_jetty_close> {
public:
    using Owned::Owned;

    // Consumes the session only if it succeeds.
    [[nodiscard]] static Result<Jetty> open(Session &&session, const JettyOptions &options = {})
    {
        Result<Jetty> jetty = make<Jetty>(hdc_jetty_open, session.get(), &options);
        if (jetty)
            session.release();
        return jetty;
    }

    [[nodiscard]] Result<size_t> post(std::span<const SendRequest> requests)
    {
        return detail::amount(hdc_jetty_post_send(get(), requests.data(), requests.size()));
    }

    [[nodiscard]] Result<size_t> post(std::span<const RecvRequest> requests)
    {
        return detail::amount(hdc_jetty_post_recv(get(), requests.data(), requests.size()));
    }

    [[nodiscard]] Result<> post_send(std::span<const std::byte> message, uint64_t cookie)
    {
        const SendRequest request{message.data(), message.size(), cookie};
        return detail::status(static_cast<int>(hdc_jetty_post_send(get(), &request, 1)));
    }

    [[nodiscard]] Result<> post_recv(std::span<std::byte> buffer, uint64_t cookie)
    {
        const RecvRequest request{buffer.data(), buffer.size(), cookie};
        return detail::status(static_cast<int>(hdc_jetty_post_recv(get(), &request, 1)));
    }

    // Gives the part of `room` that was filled.
    [[nodiscard]] Result<std::span<Completion>> poll(std::span<Completion> room,
                                                     Timeout timeout = forever)
    {
        return detail::filled(
            room, hdc_jetty_poll(get(), room.data(), room.size(), detail::nanoseconds(timeout)));
    }

    void shutdown() { hdc_jetty_shutdown(get()); }
};

} // namespace v0
} // namespace hdc

#endif // C++23
