// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "base/thread_registry.hpp"

#include "base/fork.hpp"

#include <algorithm>
#include <new>
#include <pthread.h>
#include <unistd.h>

namespace hdc {
namespace {

std::atomic<ThreadRecord *> records; // a list that only grows, at its front
pthread_key_t exit_key;
std::atomic<bool> usable;

HDC_FAST_TLS constinit thread_local uint32_t cached_thread_id;

void release_record(void *)
{
    ThreadRecord *record = std::exchange(this_thread_record, &unregistered_threads);
    // On musl, a cancelled thread has run no destructors.
    for (std::atomic<const void *> &hazard : record->hazards)
        hazard.store(nullptr, std::memory_order_release);
    // Pairs with the exchange in claim_record().
    record->thread_id.store(0, std::memory_order_release);
}

// No record of the parent is used again, so no inherited lock is biased to the child.
void forget_parents_threads()
{
    records.store(nullptr);
    this_thread_record = &unregistered_threads;
    cached_thread_id = 0;
    if (usable)
        pthread_setspecific(exit_key, nullptr);
}

[[gnu::constructor(kFirstConstructor)]] void prepare_registry()
{
    usable = pthread_key_create(&exit_key, release_record) == 0 &&
             pthread_atfork(nullptr, nullptr, forget_parents_threads) == 0;
}

// A plugin that holds the static library may be unloaded before its threads exit.
[[gnu::destructor(kFirstConstructor)]] void remove_exit_handler()
{
    if (usable.exchange(false))
        pthread_key_delete(exit_key);
}

ThreadRecord *claim_record()
{
    for (ThreadRecord *record = records.load(); record; record = record->next)
        if (uint32_t none = 0; record->thread_id.compare_exchange_strong(none, this_thread_id()))
            return record;
    auto *record = new (std::nothrow) ThreadRecord{{}, this_thread_id(), records.load()};
    while (record && !records.compare_exchange_weak(record->next, record)) {
    }
    return record;
}

} // namespace

constinit ThreadRecord unregistered_threads{};
constinit thread_local ThreadRecord *this_thread_record = &unregistered_threads;
constinit thread_local unsigned locks_held;

void register_this_thread()
{
    if (!usable || this_thread_record != &unregistered_threads)
        return;
    if (ThreadRecord *record = claim_record()) {
        this_thread_record = record;
        pthread_setspecific(exit_key, record);
    }
}

bool any_thread_uses(const void *object, size_t hazard_slot)
{
    for (const ThreadRecord *record = records.load(); record; record = record->next)
        if (record->hazards[hazard_slot].load(std::memory_order_acquire) == object)
            return true;
    return false;
}

bool this_thread_holds_a_lock()
{
    const ThreadRecord *record = this_thread_record;
    return locks_held > 0 || (record != &unregistered_threads &&
                              std::ranges::any_of(record->hazards, [](const auto &hazard) {
                                  return hazard.load(std::memory_order_relaxed) != nullptr;
                              }));
}

uint32_t this_thread_id()
{
    if (cached_thread_id == 0) [[unlikely]]
        cached_thread_id = gettid();
    return cached_thread_id;
}

} // namespace hdc
