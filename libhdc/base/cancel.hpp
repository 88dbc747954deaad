// SPDX-License-Identifier: GPL-2.0 OR MIT
#pragma once

#include <pthread.h>
#include <utility>

// As with a socket, pthread_cancel() acts in a wait and nowhere else.
namespace hdc {

// Goes around C library calls that are cancellation points but are no wait of the user's, such as
// close(). Acting there would abort in a destructor, or leave a doorbell answered but not rung.
class NoCancel {
public:
    NoCancel() { pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &before_); }
    ~NoCancel() { pthread_setcancelstate(before_, nullptr); }
    NoCancel(const NoCancel &) = delete;
    NoCancel &operator=(const NoCancel &) = delete;

private:
    int before_;
};

// Runs an action at the end of a scope, even if the thread is cancelled in it. glibc runs
// destructors then, but musl only cleanup handlers.
template <class Action>
class ScopeExit {
public:
    explicit ScopeExit(Action action) : action_(std::move(action))
    {
#ifndef __GLIBC__
        _pthread_cleanup_push(
            &handler_, [](void *own) { (*static_cast<Action *>(own))(); }, &action_);
#endif
    }

    ~ScopeExit()
    {
#ifndef __GLIBC__
        _pthread_cleanup_pop(&handler_, 0);
#endif
        action_();
    }

    ScopeExit(const ScopeExit &) = delete;
    ScopeExit &operator=(const ScopeExit &) = delete;

private:
    Action action_;
#ifndef __GLIBC__
    __ptcb handler_;
#endif
};

} // namespace hdc
