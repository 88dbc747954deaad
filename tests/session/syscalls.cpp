// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "session/syscalls.hpp"

#include "session/peers.hpp"

#include <exception>
#include <linux/filter.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

namespace hdc::test {
namespace {

int install(std::span<sock_filter> instructions, unsigned flags)
{
    const sock_fprog program{static_cast<uint16_t>(instructions.size()), instructions.data()};
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    return static_cast<int>(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &program));
}

void answer_until_exit(int notifications, const SyscallJudge &judge)
{
    for (pollfd watched{notifications, POLLIN, 0}; !(watched.revents & POLLHUP);) {
        seccomp_notif request{};
        if (poll(&watched, 1, -1) < 0 || !(watched.revents & POLLIN) ||
            ioctl(notifications, SECCOMP_IOCTL_NOTIF_RECV, &request) < 0)
            continue;
        seccomp_notif_resp response{.id = request.id, .error = -judge(request.data)};
        response.flags = response.error ? 0 : SECCOMP_USER_NOTIF_FLAG_CONTINUE;
        ioctl(notifications, SECCOMP_IOCTL_NOTIF_SEND, &response);
    }
}

} // namespace

void supervise(const std::function<void()> &body, const SyscallJudge &judge)
{
    constexpr int kNotYet = -2;
    std::atomic<int> notifications = kNotYet;
    std::exception_ptr error;
    std::thread supervised([&] {
        sock_filter ask[] = {BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_USER_NOTIF)};
        notifications = install(ask, SECCOMP_FILTER_FLAG_NEW_LISTENER);
        try {
            must(notifications);
            body();
        } catch (...) {
            error = std::current_exception();
        }
    });
    while (notifications == kNotYet)
        usleep(50);
    if (notifications >= 0) {
        answer_until_exit(notifications, judge);
        close(notifications);
    }
    supervised.join();
    if (error)
        std::rethrow_exception(error);
}

void filter_syscall(int number, uint32_t action)
{
    sock_filter instructions[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, static_cast<uint32_t>(number), 0, 1),
        BPF_STMT(BPF_RET | BPF_K, action),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    must(install(instructions, 0));
}

} // namespace hdc::test
