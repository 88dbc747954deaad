// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "jetty/jetty.hpp"

#include "api/completion.hpp"

using namespace hdc;
using namespace hdc::api;

namespace {

Jetty &unwrap(hdc_jetty *jetty)
{
    return *reinterpret_cast<Jetty *>(jetty);
}

} // namespace

int hdc_jetty_open(hdc_session *session, const hdc_jetty_options *given, hdc_jetty **out)
{
    return guarded(
        [&]() -> Result<> {
            const hdc_jetty_options options = given ? *given : hdc_jetty_options{};
            CompletionQueue *queue = options.cq ? &unwrap(options.cq) : nullptr;
            *out = reinterpret_cast<hdc_jetty *>(
                HDC_TRY(Jetty::open(unwrap(session), queue, options)));
            return {};
        },
        session, out);
}

ssize_t hdc_jetty_post_send(hdc_jetty *jetty, const hdc_send_request *requests, size_t count)
{
    return guarded<ssize_t>([&] { return unwrap(jetty).post(std::span(requests, count)); }, jetty,
                            unless_empty(requests, count));
}

ssize_t hdc_jetty_post_recv(hdc_jetty *jetty, const hdc_recv_request *requests, size_t count)
{
    return guarded<ssize_t>([&] { return unwrap(jetty).post(std::span(requests, count)); }, jetty,
                            unless_empty(requests, count));
}

ssize_t hdc_jetty_poll(hdc_jetty *jetty, hdc_completion *completions, size_t capacity,
                       int64_t timeout_ns)
{
    return guarded<ssize_t>(
        [&]() -> Result<size_t> {
            return unwrap(jetty).poll(HDC_TRY(room_for(completions, capacity)),
                                      Deadline(timeout_ns));
        },
        jetty, completions);
}

void hdc_jetty_shutdown(hdc_jetty *jetty)
{
    if (jetty && !unwrap(jetty).session().origin().inherited())
        unwrap(jetty).shut_down();
}

void hdc_jetty_close(hdc_jetty *jetty)
{
    if (jetty)
        close_session(unwrap(jetty).session());
    trace::flush_log();
}
