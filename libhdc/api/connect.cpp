// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "api/handles.hpp"

using namespace hdc;
using namespace hdc::api;

int hdc_listen(const char *name, const hdc_options *options, hdc_listener **out)
{
    return guarded([&] { return hand_out(Listener::open(name, options), out); }, out);
}

int hdc_accept(hdc_listener *listener, int64_t timeout_ns, hdc_session **out)
{
    return guarded([&] { return hand_out(unwrap(listener).accept(Deadline(timeout_ns)), out); },
                   listener, out);
}

int hdc_listener_fd(hdc_listener *listener)
{
    return guarded(
        [&]() -> Result<int> {
            HDC_TRY(unwrap(listener).origin.check());
            return unwrap(listener).clients.fd();
        },
        listener);
}

int hdc_listener_waiting(hdc_listener *listener, hdc_credentials *clients, size_t capacity)
{
    return guarded(
        [&]() -> Result<size_t> {
            HDC_TRY(unwrap(listener).origin.check());
            const std::vector<ucred> waiting = HDC_TRY(unwrap(listener).clients.waiting());
            for (size_t i = 0; i < std::min(capacity, waiting.size()); i++)
                clients[i] = {waiting[i].pid, waiting[i].uid, waiting[i].gid};
            return waiting.size();
        },
        listener, unless_empty(clients, capacity));
}

void hdc_listener_shutdown(hdc_listener *listener)
{
    if (listener && !unwrap(listener).origin.inherited())
        guarded([&] { return unwrap(listener).clients.shut_down(), Result<>{}; });
}

void hdc_listener_close(hdc_listener *listener)
{
    if (listener && may_free(unwrap(listener).origin))
        delete &unwrap(listener);
}

int hdc_connect(const char *name, const hdc_options *options, int64_t timeout_ns, hdc_session **out)
{
    return guarded(
        [&]() -> Result<> {
            Deadline deadline(timeout_ns);
            return hand_out(Connector::connect(name, options, deadline), out);
        },
        out);
}

int hdc_connector_open(const char *name, const hdc_options *options, hdc_connector **out)
{
    return guarded(
        [&]() -> Result<> {
            Deadline at_once(0);
            Connector connector = HDC_TRY(Connector::open(name, options, at_once));
            return hand_out<Connector>(std::make_unique<Connector>(std::move(connector)), out);
        },
        out);
}

int hdc_connector_fd(hdc_connector *connector)
{
    return guarded([&] { return unwrap(connector).fd(); }, connector);
}

int hdc_connector_finish(hdc_connector *connector, int64_t timeout_ns, hdc_session **out)
{
    Deadline deadline(timeout_ns);
    return guarded([&] { return hand_out(unwrap(connector).finish(deadline), out); }, connector,
                   out);
}

void hdc_connector_close(hdc_connector *connector)
{
    if (connector && may_free(unwrap(connector).origin))
        delete &unwrap(connector);
}
