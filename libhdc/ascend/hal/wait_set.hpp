// SPDX-License-Identifier: GPL-2.0 OR MIT
#pragma once

#include "ascend/hal/endpoint.hpp"
#include "ascend/hal/handles.hpp"
#include "base/deadline.hpp"
#include "base/epoll.hpp"

#include <deque>
#include <functional>
#include <unordered_map>

namespace hdc::ascend {

class WaitSet;

enum class Readiness {
    armed,     // its descriptor will tell of any change
    unsettled, // it may change without a sign
    ready
};

// A server or a session.
class Target : public Object {
public:
    explicit Target(Endpoint where) : endpoint(where) {}

    virtual int fd() = 0;

    // Works out the HDC_EPOLL_ bits from its state, and sets `events` if it is ready.
    virtual Readiness poll(unsigned mask, unsigned &events) = 0;

    // Takes a retired target out of its epoll set and off the list for callbacks.
    void stop_being_watched();

    const Endpoint endpoint;
    std::weak_ptr<WaitSet> epoll; // under the TableLock
};

// Waits for targets. Their descriptors are watched by edge, and a target is looked at again and
// again until it is armed, so readiness always comes from its state. Any thread may call it.
class WaitSet {
public:
    struct Entry {
        std::shared_ptr<Target> target;
        drvHdcEvent wanted;
        bool suspect = false;
    };

    // Runs under the list's lock.
    using Look = std::function<Readiness(const Entry &)>;

    static Result<std::shared_ptr<WaitSet>> create();

    // Fails with EEXIST, or with ESHUTDOWN if the target is retired.
    Result<> add(std::shared_ptr<Target> target, drvHdcEvent wanted);
    void remove(const Target &target);

    // Has the target looked at although its descriptor gave no sign.
    void notify(const Target &target);

    // Returns how many were ready, up to `most`, or 0 at the deadline. Fails with ESHUTDOWN.
    Result<size_t> wait(size_t most, Deadline deadline, const Look &look);

    void close();

private:
    struct Round {
        size_t ready = 0;
        bool unsettled = false;
    };

    WaitSet(Epoll epoll, Fd bell) : epoll_(std::move(epoll)), bell_(std::move(bell)) {}

    Result<> watch(int fd, const void *handle) const;
    void suspect(const void *handle);
    void wake_a_waiter() const;
    Result<> gather(std::unique_lock<std::mutex> &lock, int64_t timeout_ns);
    Round look_at_suspects(size_t most, const Look &look);

    struct Watched {
        Entry entry;
        int fd;
    };

    const Epoll epoll_;
    const Fd bell_;
    std::mutex mutex_; // guards all below
    std::unordered_map<const void *, Watched> watched_;
    std::deque<const void *> suspects_;
    int waiters_ = 0;
    bool closed_ = false;
};

} // namespace hdc::ascend
