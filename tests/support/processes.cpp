// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "support/processes.hpp"

#include <filesystem>
#include <fstream>
#include <sched.h>
#include <unistd.h>

namespace hdc::test {
namespace {

constexpr const char *kLastPid = "/proc/sys/kernel/ns_last_pid";

} // namespace

Child spawn(const std::function<void()> &body)
{
#ifdef __SANITIZE_ADDRESS__
    // A child would inherit any lock of the sanitizer that a running thread holds.
    for (const auto &entry : std::filesystem::directory_iterator("/proc/self/task"))
        if (const pid_t task = std::stoi(entry.path().filename()); task != gettid())
            eventually([&] { return asleep(task) || !exists(entry.path()); });
#endif
    return Child(body);
}

bool in_namespaces(int kinds, const std::function<void()> &body)
{
    const Baton verdict;
    spawn([&] {
        const bool entered = unshare(kinds) == 0;
        verdict.pass(entered);
        if (entered)
            Child(body).join();
    }).join();
    return verdict.take();
}

void choose_next_pid(int pid)
{
    std::ofstream(kLastPid) << pid - 1;
}

bool may_choose_pids()
{
    return access(kLastPid, W_OK) == 0;
}

} // namespace hdc::test
