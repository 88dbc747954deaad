// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "ascend/hal/callbacks.hpp"

#include "ascend/hal/server.hpp"
#include "base/thread.hpp"

#include <optional>
#include <unistd.h>

namespace hdc::ascend::callbacks {
namespace {

// The peer reports how many messages it has sent, and no queue holds more than this.
constexpr uint64_t kMostUnread = 65536;

thread_local int callback_depth;

class Dispatcher {
public:
    // Null until this process has registered something. One that has been made is never freed.
    static Dispatcher *existing()
    {
        Dispatcher *made = instance_.load();
        return made && !made->origin_.inherited() ? made : nullptr;
    }

    static Dispatcher *start();

    bool enrol(int service, const HdcSessionNotify &notify);
    void withdraw(int service);
    void watch(const std::shared_ptr<Target> &target);

    template <class Callback, class... Pids>
    void call(const Target &target, Callback HdcSessionNotify::*which, Pids... peer);

    const std::shared_ptr<WaitSet> wait_set =
        WaitSet::create([this](const std::shared_ptr<Target> &target, unsigned, unsigned &) {
            const auto server = std::dynamic_pointer_cast<Server>(target);
            return server ? look(server) : look(std::static_pointer_cast<Session>(target));
        }).value_or(nullptr);

private:
    struct Service {
        std::optional<HdcSessionNotify> notify;
        int running = 0;
    };

    [[noreturn]] void run();
    Readiness look(const std::shared_ptr<Server> &server);
    Readiness look(const std::shared_ptr<Session> &session);
    void adjust(const std::shared_ptr<Target> &target);
    void adjust_all(int service);

    static inline std::atomic<Dispatcher *> instance_;

    const Origin origin_;
    std::vector<std::function<void()>> due_; // the thread's own
    std::mutex mutex_;                       // guards services_; taken before the list's
    std::condition_variable returned_;
    Service services_[HDC_SERVICE_TYPE_MAX];
};

Dispatcher *Dispatcher::start()
{
    static std::mutex starting;
    const ForkBarrier barrier;
    const std::lock_guard lock(starting);
    if (Dispatcher *running = existing())
        return running;
    auto made = std::make_unique<Dispatcher>();
    if (!made->wait_set)
        return nullptr;
    auto thread =
        Thread::start("hdc-callbacks", Thread::Stack::usual, [self = made.get()] { self->run(); });
    if (!thread)
        return nullptr;
    thread->detach();
    return instance_ = made.release();
}

bool Dispatcher::enrol(int service, const HdcSessionNotify &notify)
{
    const std::lock_guard lock(mutex_);
    if (services_[service].notify)
        return false;
    services_[service].notify = notify;
    adjust_all(service);
    return true;
}

// A callback cannot wait for itself, nor for another that may be waiting for it.
void Dispatcher::withdraw(int service)
{
    std::unique_lock lock(mutex_);
    if (std::exchange(services_[service].notify, std::nullopt))
        adjust_all(service);
    const NoCancel no_cancel;
    returned_.wait(lock, [&] { return inside() || services_[service].running == 0; });
}

void Dispatcher::watch(const std::shared_ptr<Target> &target)
{
    const std::lock_guard lock(mutex_);
    if (services_[target->endpoint.service].notify)
        adjust(target);
}

void Dispatcher::adjust_all(int service)
{
    for (const auto &object : open_objects()) {
        const auto target = std::dynamic_pointer_cast<Target>(object);
        if (!target || target->endpoint.service != service || target->origin.inherited())
            continue;
        if (const auto session = std::dynamic_pointer_cast<Session>(target))
            session->messages_announced = session->stats().own.recv.messages;
        adjust(target);
    }
}

void Dispatcher::adjust(const std::shared_ptr<Target> &target)
{
    const auto notify = services_[target->endpoint.service].notify.value_or(HdcSessionNotify{});
    const auto server = std::dynamic_pointer_cast<Server>(target);
    if (!server)
        static_cast<Session &>(*target).announces_messages = notify.data_in_notify != nullptr;
    const bool wanted =
        server ? notify.connect_notify != nullptr : notify.close_notify || notify.data_in_notify;
    wait_set->remove(*target);
    const bool watched = wanted && wait_set->add(target, {});
    if (server)
        server->await_announcements(watched);
}

template <class Callback, class... Pids>
void Dispatcher::call(const Target &target, Callback HdcSessionNotify::*which, Pids... peer)
{
    std::unique_lock lock(mutex_);
    Service &service = services_[target.endpoint.service];
    const Callback callback = service.notify.value_or(HdcSessionNotify{}).*which;
    if (!callback)
        return;
    service.running++;
    lock.unlock();
    const NoCancel no_cancel;
    callback_depth++;
    callback(target.endpoint.device, 0, peer..., getpid());
    callback_depth--;
    lock.lock();
    service.running--;
    returned_.notify_all();
}

void Dispatcher::run()
{
    hdc_completion unused[64];
    for (;;) {
        // After a lack of memory, the next wait looks at the remaining targets.
        guarded(DRV_ERROR_OUT_OF_MEMORY, [&] {
            std::ignore = wait_set->wait(unused, Deadline(HDC_FOREVER));
            return DRV_ERROR_NONE;
        });
        for (const auto &announce : std::exchange(due_, {}))
            announce();
    }
}

Readiness Dispatcher::look(const std::shared_ptr<Server> &server)
{
    std::vector<pid_t> clients = server->start_announcing();
    if (clients.empty())
        return Readiness::armed;
    due_.emplace_back([this, server, clients = std::move(clients)] {
        for (const pid_t client : clients)
            call(*server, &HdcSessionNotify::connect_notify, client);
        server->announced();
    });
    return Readiness::ready;
}

Readiness Dispatcher::look(const std::shared_ptr<Session> &session)
{
    if (session->close_announced)
        return Readiness::armed;
    const bool counting = session->announces_messages;
    const uint64_t sent = session->stats().peer.send.messages;
    unsigned events = 0;
    const Readiness readiness = session->poll(counting ? HDC_EPOLL_DATA_IN : 0, events);
    const uint64_t received = session->stats().own.recv.messages;
    const uint64_t arrived =
        events == HDC_EPOLL_DATA_IN ? std::clamp(sent, received, received + kMostUnread) : received;

    if (counting && arrived > session->messages_announced) {
        due_.emplace_back([this, session, arrived] {
            while (session->messages_announced < arrived && !session->retired()) {
                session->messages_announced++;
                call(*session, &HdcSessionNotify::data_in_notify);
            }
        });
        return Readiness::ready;
    }
    if (events == HDC_EPOLL_SESSION_CLOSE)
        due_.emplace_back([session] { announce_close(*session); });
    // A message that lands behind an unread one rings no bell.
    return events == HDC_EPOLL_DATA_IN ? Readiness::unsettled : readiness;
}

} // namespace

void watch(const std::shared_ptr<Target> &target)
{
    if (Dispatcher *dispatcher = Dispatcher::existing())
        guarded(DRV_ERROR_OUT_OF_MEMORY, [&] {
            dispatcher->watch(target);
            return DRV_ERROR_NONE;
        });
}

void forget(const Target &target)
{
    if (const Dispatcher *dispatcher = Dispatcher::existing())
        dispatcher->wait_set->remove(target);
}

void note_receive(const Session &session)
{
    if (const Dispatcher *dispatcher = Dispatcher::existing())
        dispatcher->wait_set->notify(session);
}

void announce_close(Session &session)
{
    Dispatcher *dispatcher = Dispatcher::existing();
    if (!session.close_announced.exchange(true) && dispatcher)
        dispatcher->call(session, &HdcSessionNotify::close_notify, session.info.peer.pid);
}

bool inside()
{
    return callback_depth > 0;
}

} // namespace hdc::ascend::callbacks

using namespace hdc::ascend;
using callbacks::Dispatcher;

drvError_t halHdcNotifyRegister(int service, HdcSessionNotify *notify)
{
    if (!valid_service(service) || !notify)
        return DRV_ERROR_INVALID_VALUE;
    return guarded(DRV_ERROR_OUT_OF_MEMORY, [&] {
        Dispatcher *dispatcher = Dispatcher::start();
        if (!dispatcher)
            return DRV_ERROR_NO_RESOURCES;
        return dispatcher->enrol(service, *notify) ? DRV_ERROR_NONE : DRV_ERROR_INVALID_VALUE;
    });
}

void halHdcNotifyUnregister(int service)
{
    if (Dispatcher *dispatcher = Dispatcher::existing(); dispatcher && valid_service(service))
        guarded(DRV_ERROR_OUT_OF_MEMORY, [&] {
            dispatcher->withdraw(service);
            return DRV_ERROR_NONE;
        });
}
