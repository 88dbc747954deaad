// SPDX-License-Identifier: GPL-2.0 OR MIT
// The C library ends a process with its last thread, and counts ours among them. So once the main
// thread has ended, and while daemon threads exist, a watcher calls exit() when no thread of the
// program is left.
#include "base/daemon_thread.hpp"

#include "base/mutex.hpp"
#include "base/sleep.hpp"
#include "base/text_file.hpp"

#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <unistd.h>

namespace hdc {
namespace {

// Nothing tells of the end of another's thread, so the watcher has to look.
constexpr int64_t kLongestInterval = 100 * kMillisecond;
constexpr const char *kStatus = "/proc/self/status";

pthread_key_t main_key;
std::atomic<bool> has_key;

Mutex mutex;      // guards the rest
unsigned daemons; // never more than exist: each is counted after its start and until before its end
bool main_has_key;
bool main_has_ended;
bool watching;
sigset_t main_mask;

// It stays a zombie, and counts as a thread, until the process ends.
bool main_is_zombie()
{
    bool zombie = false;
    std::ignore = find_line(kStatus, [&](std::string_view line) {
        zombie = line.starts_with("State:\tZ");
        return line.starts_with("State:");
    });
    return zombie;
}

// A guess from their names, which will not do for an exit. The kernel starts threads for io_uring.
bool program_seems_to_have_threads()
{
    std::error_code error;
    auto thread = [&] {
        const DescriptorCreation creation;
        return std::filesystem::directory_iterator("/proc/self/task", error);
    }();
    bool found = false;
    for (; !found && thread != end(thread); thread.increment(error))
        std::ignore = find_line((thread->path() / "stat").c_str(), [&](std::string_view line) {
            return found =
                       !line.contains("(hdc-") && !line.contains("(iou-") && !line.contains(") Z ");
        });
    return found;
}

// Where it cannot be sure that the program has ended, it takes signals, so that one can end it.
void watch()
{
    sigset_t all;
    sigfillset(&all);
    for (int64_t interval = kMillisecond;; interval = std::min(2 * interval, kLongestInterval)) {
        nap(interval);
        pthread_sigmask(SIG_SETMASK, &all, nullptr);
        try {
            std::unique_lock lock(mutex);
            watching = daemons > 0;
            if (!watching)
                return;
            constexpr unsigned kMainAndWatcher = 2;
            if (main_is_zombie() && read_number(kStatus, "Threads:") == daemons + kMainAndWatcher)
                break;
            lock.unlock();
            if (!program_seems_to_have_threads())
                pthread_sigmask(SIG_SETMASK, &main_mask, nullptr);
        } catch (const std::bad_alloc &) { // NOLINT(bugprone-empty-catch): look again later
        }
    }
    pthread_sigmask(SIG_SETMASK, &main_mask, nullptr);
    std::exit(0); // NOLINT(concurrency-mt-unsafe): only the library's threads are left
}

// Needs the mutex. The watcher runs the program's handlers, so it gets the usual stack if it can.
void watch_if_needed()
{
    if (!main_has_ended || daemons == 0 || watching)
        return;
    Result<Thread> watcher = Thread::start("hdc-exit", Thread::Stack::usual, watch);
    if (!watcher)
        watcher = Thread::start("hdc-exit", Thread::Stack::small, watch);
    watching = watcher.has_value();
    if (watcher)
        watcher->detach();
}

void note_end_of_main(void *)
{
    const std::lock_guard lock(mutex);
    main_has_ended = true;
    pthread_sigmask(SIG_SETMASK, nullptr, &main_mask);
    watch_if_needed();
}

void set_key_if_main()
{
    if (has_key && gettid() == getpid())
        main_has_key = pthread_setspecific(main_key, &main_key) == 0;
}

// The thread that has forked is the child's main thread.
void start_afresh_in_child()
{
    mutex.assign_to(0);
    daemons = 0;
    main_has_key = main_has_ended = watching = false;
    set_key_if_main();
}

[[gnu::constructor(kFirstConstructor)]] void await_end_of_main()
{
    has_key = pthread_key_create(&main_key, note_end_of_main) == 0;
    pthread_atfork(nullptr, nullptr, start_afresh_in_child);
    set_key_if_main();
}

// A plugin that holds the static library may be unloaded before the main thread ends.
[[gnu::destructor(kFirstConstructor)]] void stop_awaiting_end_of_main()
{
    if (has_key.exchange(false))
        pthread_key_delete(main_key);
}

// Needs the mutex. Another thread has loaded the library, perhaps after the main one had ended.
void catch_up_with_main()
{
    set_key_if_main();
    if (!main_has_key && main_is_zombie()) {
        main_has_ended = true;
        pthread_sigmask(SIG_SETMASK, nullptr, &main_mask);
    }
}

} // namespace

Result<Thread> start_daemon_thread(const char *name, std::function<void()> body)
{
    const std::lock_guard lock(mutex);
    if (!main_has_key && !main_has_ended)
        catch_up_with_main();
    const Thread thread =
        HDC_TRY(Thread::start(name, Thread::Stack::small, [body = std::move(body)] {
            body();
            const std::lock_guard at_end(mutex);
            daemons--;
        }));
    daemons++;
    watch_if_needed();
    return thread;
}

} // namespace hdc
