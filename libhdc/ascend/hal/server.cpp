// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "ascend/hal/server.hpp"

#include "ascend/environment.hpp"
#include "ascend/hal/callbacks.hpp"
#include "base/sleep.hpp"

#include <unistd.h>

namespace hdc::ascend {
namespace {

constexpr size_t kMostListeningProcesses = 64;
constexpr size_t kMostWaiting = 256;

bool erase_one(std::vector<pid_t> &pids, pid_t pid)
{
    const auto found = std::ranges::find(pids, pid);
    if (found == pids.end())
        return false;
    pids.erase(found);
    return true;
}

} // namespace

int Server::listen()
{
    if (endpoint.per_process()) {
        std::vector<pid_t> others = endpoint.listeners();
        if (erase_one(others, getpid()))
            return -EADDRINUSE;
        if (others.size() >= kMostListeningProcesses)
            return -EUSERS;
    }
    const std::string name = endpoint.name(getpid());
    const hdc_options options = endpoint.options();
    const int code = hdc_listen(name.c_str(), &options, &listener_);
    if (code == 0)
        share_socket(name);
    return code;
}

int Server::accept(hdc_session **out)
{
    const HoldingLock holding; // stop() waits for this call
    std::unique_lock lock(mutex_);
    for (;;) {
        changed_.wait(lock, [this] { return retired() || !must_await_announcement(); });
        if (retired())
            return -ESHUTDOWN;
        const int code = hdc_accept(listener_, 0, out);
        if (hdc_session_info info; code == 0 && hdc_session_get_info(*out, &info) == 0)
            erase_one(announced_, info.peer.pid);
        if (code != -EAGAIN)
            return code;
        announced_.clear();

        const int descriptor = fd();
        pollers_++;
        lock.unlock();
        await_client(descriptor);
        lock.lock();
    }
}

// Servers also stop their accepting thread with pthread_cancel().
void Server::await_client(int descriptor)
{
    const ScopeExit count_out([&] {
        const std::lock_guard lock(mutex_);
        pollers_--;
        changed_.notify_all();
    });
    Deadline never(HDC_FOREVER);
    std::ignore = await_readable(descriptor, never);
}

bool Server::must_await_announcement() const
{
    return awaits_announcements_ && !callbacks::inside() && (announcing_ || announced_.empty());
}

void Server::stop()
{
    stop_being_watched();
    const NoCancel no_cancel;
    std::unique_lock lock(mutex_);
    hdc_listener_shutdown(listener_);
    changed_.notify_all();
    changed_.wait(lock, [this] { return pollers_ == 0; });
    hdc_listener_close(std::exchange(listener_, nullptr));
}

// If the clients cannot be listed, the accept will say why.
Readiness Server::poll(unsigned, unsigned &events)
{
    if (hdc_listener_waiting(listener_, nullptr, 0) == 0)
        return Readiness::armed;
    events = HDC_EPOLL_CONN_IN;
    return Readiness::ready;
}

void Server::await_announcements(bool on)
{
    const std::lock_guard lock(mutex_);
    awaits_announcements_ = on;
    changed_.notify_all();
}

std::vector<pid_t> Server::start_announcing()
{
    const std::lock_guard lock(mutex_);
    hdc_credentials clients[kMostWaiting];
    const int count = hdc_listener_waiting(listener_, clients, kMostWaiting);
    std::vector<pid_t> waiting;
    std::vector<pid_t> fresh;
    for (int i = 0; i < count; i++) {
        waiting.push_back(clients[i].pid);
        if (!erase_one(announced_, clients[i].pid))
            fresh.push_back(clients[i].pid);
    }
    // Lets an accept run into the same error.
    if (count < 0)
        waiting.push_back(0);
    announced_ = std::move(waiting);
    announcing_ = !fresh.empty();
    changed_.notify_all();
    return fresh;
}

void Server::announced()
{
    const std::lock_guard lock(mutex_);
    announcing_ = false;
    changed_.notify_all();
}

} // namespace hdc::ascend

using namespace hdc::ascend;

namespace {

drvError_t listen_error(int code)
{
    switch (-code) {
    case EADDRINUSE:
        return DRV_ERROR_SERVER_HAS_BEEN_CREATED;
    case ENODEV:
        return DRV_ERROR_INVALID_HANDLE;
    case ENOMEM:
        return DRV_ERROR_OUT_OF_MEMORY;
    default:
        return DRV_ERROR_SERVER_CREATE_FAIL;
    }
}

int open_next_session(const std::shared_ptr<Server> &server, HDC_SESSION *out)
{
    if (server->origin.inherited())
        return -EBADF;
    hdc_session *accepted = nullptr;
    if (const int code = server->accept(&accepted))
        return code;
    NativeSession native(accepted, hdc_session_close);
    {
        const TableLock lock;
        if (server->retired())
            return -ESHUTDOWN;
        server->sessions++;
    }
    if (HDC_SESSION session = Session::open(std::move(native), server->endpoint, server)) {
        *out = session;
        return 0;
    }
    const TableLock lock;
    server->sessions--;
    return -EMFILE;
}

} // namespace

drvError_t drvHdcServerCreate(int devid, int service, HDC_SERVER *server)
{
    if (!valid_device(devid))
        return DRV_ERROR_INVALID_DEVICE;
    if (!valid_service(service) || !server)
        return DRV_ERROR_INVALID_VALUE;
    return guarded(DRV_ERROR_OUT_OF_MEMORY, [&] {
        const auto made = std::make_shared<Server>(Endpoint{devid, service});
        if (const int code = made->listen())
            return listen_error(code);
        if (!made->publish(TableLock(), Kind::server))
            return DRV_ERROR_SERVER_CREATE_FAIL;
        callbacks::watch(made);
        *server = made->handle();
        return DRV_ERROR_NONE;
    });
}

drvError_t drvHdcServerDestroy(HDC_SERVER server)
{
    if (closing_in_signal_handler())
        return DRV_ERROR_NONE;
    const auto found = find<Server>(server);
    if (!found)
        return DRV_ERROR_INVALID_VALUE;
    {
        const TableLock lock;
        if (found->sessions > 0)
            return DRV_ERROR_SERVER_BUSY;
        if (!found->retire(lock))
            return DRV_ERROR_INVALID_VALUE;
    }
    if (!found->origin.inherited())
        found->stop();
    return DRV_ERROR_NONE;
}

// Servers retry a failed accept while errno is EINTR, so it is always set.
drvError_t drvHdcSessionAccept(HDC_SERVER server, HDC_SESSION *session)
{
    int code = -EINVAL;
    if (const auto found = find<Server>(server); found && session)
        code = open_next_session(found, session);
    errno = -code;
    switch (-code) {
    case 0:
        return DRV_ERROR_NONE;
    case EINVAL:
        return DRV_ERROR_INVALID_VALUE;
    case ESHUTDOWN:
        return DRV_ERROR_DEVICE_NOT_READY;
    case ENOMEM:
        return DRV_ERROR_OUT_OF_MEMORY;
    default:
        return DRV_ERROR_SOCKET_ACCEPT;
    }
}

drvError_t halHdcGetServerAttr(HDC_SERVER server, int attr, int *value)
{
    const auto found = find<Server>(server);
    if (!found || attr != HDC_SERVER_ATTR_DEV_ID || !value)
        return DRV_ERROR_INVALID_VALUE;
    *value = found->endpoint.device;
    return DRV_ERROR_NONE;
}
