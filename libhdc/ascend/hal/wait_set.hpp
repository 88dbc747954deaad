// SPDX-License-Identifier: GPL-2.0 OR MIT
#pragma once

#include "ascend/hal/endpoint.hpp"
#include "ascend/hal/handles.hpp"
#include "completion/queue.hpp"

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

    // A descriptor, or a negative errno value.
    virtual int fd() = 0;

    // Works out the HDC_EPOLL_ bits from its state, and sets `events` if it is ready.
    virtual Readiness poll(unsigned mask, unsigned &events) = 0;

    // Takes a retired target out of its epoll set and off the list for callbacks.
    void stop_being_watched();

    const Endpoint endpoint;
    std::weak_ptr<WaitSet> epoll; // under the TableLock
};

// Waits for targets in a completion queue of this library's own. It reaches them by descriptor,
// since an epoll set and the callbacks may both want one session. Any thread may call it.
class WaitSet {
public:
    // Runs under the queue's lock, and is as Target::poll().
    using Look = std::function<Readiness(const std::shared_ptr<Target> &, unsigned, unsigned &)>;

    static Result<std::shared_ptr<WaitSet>> create(Look look);
    ~WaitSet();

    // Fails with EEXIST, or with ESHUTDOWN if the target is retired or the set closed.
    Result<> add(std::shared_ptr<Target> target, drvHdcEvent wanted);
    void remove(const Target &target);

    // Has the target looked at although its descriptor gave no sign.
    void notify(const Target &target);

    // Each completion has a target's events and data. Gives 0 at the deadline, or ESHUTDOWN.
    Result<size_t> wait(Member::Completions out, Deadline deadline);

    void close();

private:
    class Entry;

    WaitSet(CompletionQueue::Owner queue, Look look);

    const CompletionQueue::Owner queue_;
    const Look look_;
    Mutex mutex_; // guards the entries; taken before the queue's lock
    std::unordered_map<const Target *, std::unique_ptr<Entry>> entries_;
};

} // namespace hdc::ascend
