// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "ascend/environment.hpp"
#include "ascend/hal/session.hpp"
#include "ascend/resume.hpp"

using namespace hdc;
using namespace hdc::ascend;

namespace {

constexpr int kMostSessions = 2454816;
constexpr int kLongestConnectSeconds = 30;

struct Client final : Object, SessionCount {
    int service = 0;
    int max_sessions = 0;
    int64_t timeout_ns = 0;
};

drvError_t connect_error(int code)
{
    switch (-code) {
    case ECONNREFUSED:
    case ECONNRESET:
    case EPIPE:
        return DRV_ERROR_REMOTE_NOT_LISTEN;
    case ETIMEDOUT:
        return DRV_ERROR_WAIT_TIMEOUT;
    case EAGAIN:
    case EMFILE:
    case ENFILE:
    case EDQUOT:
        return DRV_ERROR_REMOTE_NO_SESSION;
    case ENOMEM:
        return DRV_ERROR_NO_RESOURCES;
    default:
        return DRV_ERROR_SOCKET_CONNECT;
    }
}

// A connector keeps the request's place in line through a signal.
drvError_t connect(const std::shared_ptr<Client> &client, int device, pid_t pid, HDC_SESSION *out)
{
    const Endpoint endpoint{device, client->service};
    if (endpoint.per_process() && pid == -1)
        pid = endpoint.partner();
    const hdc_options options = endpoint.options();
    hdc_connector *opened = nullptr;
    if (const int code = hdc_connector_open(endpoint.name(pid).c_str(), &options, &opened))
        return connect_error(code);
    const std::unique_ptr<hdc_connector, decltype(&hdc_connector_close)> connector(
        opened, hdc_connector_close);

    Deadline deadline(client->timeout_ns);
    hdc_session *native = nullptr;
    if (const int code = resume(deadline, [&](int64_t timeout) {
            return hdc_connector_finish(connector.get(), timeout, &native);
        }))
        return connect_error(code);
    HDC_SESSION session = Session::open({native, hdc_session_close}, endpoint, client);
    if (!session)
        return DRV_ERROR_REMOTE_NO_SESSION;
    *out = session;
    return DRV_ERROR_NONE;
}

} // namespace

drvError_t drvHdcClientCreate(HDC_CLIENT *client, int max_sessions, int service, int timeout)
{
    if (!client || max_sessions < 1 || max_sessions > kMostSessions || !valid_service(service) ||
        timeout < 0 || timeout > kLongestConnectSeconds)
        return DRV_ERROR_INVALID_VALUE;
    return guarded(DRV_ERROR_OUT_OF_MEMORY, [&] {
        const auto made = std::make_shared<Client>();
        made->service = service;
        made->max_sessions = max_sessions;
        made->timeout_ns = (timeout ?: kLongestConnectSeconds) * kSecond;
        if (!made->publish(TableLock(), Kind::client))
            return DRV_ERROR_OUT_OF_MEMORY;
        *client = made->handle();
        return DRV_ERROR_NONE;
    });
}

drvError_t drvHdcClientDestroy(HDC_CLIENT client)
{
    if (closing_in_signal_handler())
        return DRV_ERROR_NONE;
    const auto found = find<Client>(client);
    if (!found)
        return DRV_ERROR_INVALID_VALUE;
    const TableLock lock;
    if (found->sessions > 0)
        return DRV_ERROR_CLIENT_BUSY;
    return found->retire(lock) ? DRV_ERROR_NONE : DRV_ERROR_INVALID_VALUE;
}

drvError_t drvHdcSessionConnect(int peer_node, int peer_devid, HDC_CLIENT client,
                                HDC_SESSION *session)
{
    return halHdcSessionConnectEx(peer_node, peer_devid, -1, client, session);
}

drvError_t halHdcSessionConnectEx(int peer_node, int peer_devid, int peer_pid, HDC_CLIENT client,
                                  HDC_SESSION *session)
{
    const auto found = find<Client>(client);
    if (!found || !session || peer_node != 0)
        return DRV_ERROR_INVALID_VALUE;
    if (!valid_device(peer_devid))
        return DRV_ERROR_INVALID_DEVICE;
    {
        const TableLock lock;
        if (found->retired())
            return DRV_ERROR_INVALID_VALUE;
        if (found->sessions == found->max_sessions)
            return DRV_ERROR_OVER_LIMIT;
        found->sessions++;
    }
    const drvError_t outcome = guarded(
        DRV_ERROR_NO_RESOURCES, [&] { return connect(found, peer_devid, peer_pid, session); });
    if (outcome != DRV_ERROR_NONE) {
        const TableLock lock;
        found->sessions--;
    }
    return outcome;
}
