// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "base/fork.hpp"

#include "base/mutex.hpp"

#include <pthread.h>
#include <unistd.h>
#include <vector>

namespace hdc {
namespace {

pthread_rwlock_t forking = PTHREAD_RWLOCK_INITIALIZER;
Mutex list_mutex;

// Indexed by descriptor. Never destroyed, since handles may be closed during exit.
std::vector<bool> *owned;

} // namespace

void ForkBarrier::install()
{
    owned = new std::vector<bool>;
    pthread_atfork([] { pthread_rwlock_wrlock(&forking); }, [] { pthread_rwlock_unlock(&forking); },
                   in_child);
}

ForkBarrier::ForkBarrier()
{
    pthread_rwlock_rdlock(&forking);
}

ForkBarrier::~ForkBarrier()
{
    pthread_rwlock_unlock(&forking);
}

void ForkBarrier::close_in_children(int fd) const
{
    const std::lock_guard lock(list_mutex);
    if (owned->size() <= static_cast<size_t>(fd))
        owned->resize(2 * static_cast<size_t>(fd) + 64);
    (*owned)[fd] = true;
}

void ForkBarrier::forget(int fd) const noexcept
{
    const std::lock_guard lock(list_mutex);
    (*owned)[fd] = false;
}

// A child that kept these descriptors would hide its parent's death from the parent's peers.
void ForkBarrier::in_child()
{
    for (size_t fd = 0; fd < owned->size(); fd++)
        if ((*owned)[fd])
            close(static_cast<int>(fd));
    owned->clear();
    Origin::current_.fetch_add(1, std::memory_order_relaxed);
    // glibc knows the writer by a thread id that the child lacks, so unlocking is not enough for
    // it. TSan, for its part, takes no notice of the new start.
    pthread_rwlock_unlock(&forking);
    pthread_rwlock_init(&forking, nullptr);
}

} // namespace hdc
