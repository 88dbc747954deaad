// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "base/biased_lock.hpp"

#include "base/deadline.hpp"
#include "base/membarrier.hpp"

#include <new>
#include <pthread.h>

namespace hdc {
namespace {

constexpr unsigned kLongestStreakNeeded = 16384;
constexpr int kSpinsBeforeNapping = 1000;

// Shared by the threads that have no seat of their own. No gate is ever biased to it.
ThreadRecord standing_room;

std::mutex pool_mutex;
ThreadRecord *free_seats;
pthread_key_t seat_key;
bool seats_ready;

void vacate(void *seat)
{
    const std::lock_guard lock(pool_mutex);
    static_cast<ThreadRecord *>(seat)->next_free =
        std::exchange(free_seats, static_cast<ThreadRecord *>(seat));
    this_thread_record = &standing_room;
}

// The child gives up every seat, so that each inherited gate turns it away.
void abandon_seats()
{
    free_seats = nullptr;
    this_thread_record = &standing_room;
    pthread_setspecific(seat_key, nullptr);
    pool_mutex.unlock();
}

[[gnu::constructor(kFirstConstructor)]] void prepare_seats()
{
    seats_ready =
        pthread_key_create(&seat_key, vacate) == 0 &&
        pthread_atfork([] { pool_mutex.lock(); }, [] { pool_mutex.unlock(); }, abandon_seats) == 0;
}

bool take_seat()
{
    if (!seats_ready)
        return false;
    const std::lock_guard lock(pool_mutex);
    ThreadRecord *seat = free_seats ? std::exchange(free_seats, free_seats->next_free)
                                    : new (std::nothrow) ThreadRecord{};
    if (!seat)
        return false;
    this_thread_record = seat;
    pthread_setspecific(seat_key, seat);
    return true;
}

} // namespace

constinit thread_local ThreadRecord *this_thread_record = &standing_room;

void LockBias::lock_and_revoke(LockLevel level)
{
    mutex_.lock();
    revoke(level);
    consider_bias();
}

void LockBias::revoke(LockLevel level)
{
    const ThreadRecord *owner = owner_.load(std::memory_order_relaxed);
    if (!owner)
        return;
    owner_.store(nullptr, std::memory_order_relaxed);
    // After this, either the owner sees that it has lost the gate or we see it inside.
    membarrier::across_threads();
    const auto &inside = owner->inside[static_cast<int>(level)];
    for (int spins = 0; inside.load(std::memory_order_acquire) == this; spins++) {
        const timespec nap = to_timespec(20 * kMicrosecond);
        if (spins < kSpinsBeforeNapping)
            cpu_relax();
        else
            nanosleep(&nap, nullptr);
    }
    streak_ = 0;
    streak_needed_ = std::min(2 * streak_needed_, kLongestStreakNeeded);
}

void LockBias::consider_bias()
{
    streak_ = last_ == this_thread_record ? streak_ + 1 : 0;
    last_ = this_thread_record;
    if (streak_ < streak_needed_ || !membarrier::available())
        return;
    // Threads in the standing room cannot be told apart, so their streak only earns a seat.
    if (this_thread_record == &standing_room)
        take_seat();
    else
        owner_.store(this_thread_record, std::memory_order_relaxed);
}

} // namespace hdc
