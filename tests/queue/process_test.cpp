// SPDX-License-Identifier: GPL-2.0 OR MIT
// Members in a process that is restricted, or that ends in an unusual way.
#include "queue/fixture.hpp"
#include "session/syscalls.hpp"

#include <climits>
#include <csignal>
#include <fcntl.h>
#include <fstream>
#include <random>
#include <sched.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

namespace hdc::test {
namespace {

using Processes = InGroup;

TEST_F(Processes, WithClosedStandardDescriptorsLogIntoNothing)
{
    const uint32_t queue = self.create(1);
    spawn([&] {
        for (int fd = 0; fd < 3; fd++)
            close(fd);
        const Member member(name);
        member.attach({queue});
        must(hdc_queue_fd(member, queue, HDC_READY_RECV));
        int open = 0;
        for (int fd = 0; fd < 3; fd++)
            open += write(fd, "log", 3) >= 0 || errno != EBADF;
        must(member.put(queue, open));
    }).join();
    EXPECT_EQ(self.take(queue), 0);
}

TEST_F(Processes, LeaveTheGroupsMemoryOutOfCoreDumps)
{
    must(self.put(self.create(1), 1));
    std::ifstream maps("/proc/self/smaps");
    int seen = 0;
    bool of_group = false;
    for (std::string line; std::getline(maps, line);) {
        of_group |= line.contains("memfd:hdc-group");
        if (line.starts_with("VmFlags:") && std::exchange(of_group, false)) {
            EXPECT_TRUE(line.contains(" dd")) << line;
            seen++;
        }
    }
    EXPECT_GT(seen, 0);
}

void lose_pidfd()
{
    filter_syscall(SYS_pidfd_open, SECCOMP_RET_ERRNO | ENOSYS);
}

bool mount_over_proc(const char *type, const char *options)
{
    return unshare(CLONE_NEWNS) == 0 &&
           mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr) == 0 &&
           mount(type, "/proc", type, 0, options) == 0;
}

TEST(Grants, HoldWhateverGranterAndGranteeCanSee)
{
    if (geteuid() != 0 || !may_unshare(CLONE_NEWNS) || sanitized())
        GTEST_SKIP() << "needs root to hide /proc, which a sanitizer cannot do without";
    const std::function<void()> sights[] = {
        [] {},
        lose_pidfd,
        [] {
            lose_pidfd();
            ASSERT_TRUE(mount_over_proc("tmpfs", ""));
        },
        [] {
            ASSERT_TRUE(mount_over_proc("proc", "hidepid=2"));
            become_user(12345);
        },
    };
    const Scratch scratch;
    const std::string path = scratch.file();
    const Member founder(path);
    chmod(path.c_str(), 0666);
    for (size_t pair = 0; pair < std::size(sights) * std::size(sights); pair++) {
        const Baton granted;
        Child grantee = spawn([&] {
            sights[pair % std::size(sights)]();
            const uint32_t queue = granted.take();
            EXPECT_EQ(hdc_queue_attach(Member(path), queue, 0), HDC_RIGHT_DEQUEUE) << pair;
        });
        spawn([&] {
            sights[pair / std::size(sights)]();
            const Member granter(path);
            uint32_t queue;
            must(hdc_queue_create(granter, nullptr, nullptr, &queue));
            must(hdc_queue_grant(granter, queue, grantee.pid(), HDC_RIGHT_DEQUEUE));
            EXPECT_EQ(hdc_queue_grant(granter, queue, INT_MAX, HDC_RIGHT_ALL), -ESRCH);
            granted.pass(queue);
        }).join();
        grantee.join();
        EXPECT_EQ(hdc_queue_attach(founder, pair, 0), -EAGAIN);
    }
}

constexpr int kRanHandlers = 42;

// Runs `body` as a child's main thread, which then ends alone, as with pthread_exit().
pid_t fork_and_end_main(const std::function<void()> &body)
{
    pid_t child = 0;
    std::thread([&] {
        child = fork();
        if (child != 0)
            return;
        alarm(kPatience / (1000 * kMs));
        std::atexit([] { _exit(kRanHandlers); });
        body();
    }).join();
    return child;
}

int status_of(pid_t child)
{
    int status = -1;
    waitpid(child, &status, 0);
    return status;
}

bool main_has_ended(pid_t process)
{
    std::string line;
    std::getline(std::ifstream("/proc/" + std::to_string(process) + "/stat"), line);
    return line.contains(") Z ");
}

TEST_F(Processes, EndWithTheirLastOwnTaskWhichKeepsItsSignals)
{
    if (sanitized())
        GTEST_SKIP() << "a sanitizer has threads of its own";
    const uint32_t queue = self.create(1);
    const auto join = [&] {
        hdc_group *group;
        must(hdc_group_join_once(name.c_str(), kPatience, &group));
        must(hdc_queue_attach(group, queue, 0));
        must(hdc_queue_fd(group, queue, HDC_READY_RECV));
    };
    EXPECT_EQ(status_of(fork_and_end_main(join)), kRanHandlers << 8);

#ifndef __GLIBC__
    GTEST_SKIP() << "musl 1.2.3 starts no thread once a forked child's main thread has ended";
#endif
    const Baton joined;
    const auto signal_a_thread = [&](const char *thread_name, int64_t busy_ns) {
        const pid_t process = fork_and_end_main([&] {
            std::thread([&] {
                pthread_setname_np(pthread_self(), thread_name);
                sigset_t own;
                sigemptyset(&own);
                sigaddset(&own, SIGTERM);
                pthread_sigmask(SIG_BLOCK, &own, nullptr);
                eventually([] { return main_has_ended(getpid()); });
                join();
                joined.pass();
                usleep(busy_ns / 1000);
                sigwaitinfo(&own, nullptr);
                joined.pass();
            }).detach();
        });
        joined.take();
        kill(process, SIGTERM);
        return status_of(process);
    };
    // The first stands for the thread of another copy of the library.
    EXPECT_EQ(signal_a_thread("hdc-group", kPatience), SIGTERM);
    EXPECT_EQ(signal_a_thread("worker", 50 * kMs), kRanHandlers << 8);
    joined.take();
}

std::atomic<hdc_group *> to_leave;

// Goes through most kinds of call.
[[noreturn]] void keep_busy(const char *name, uint32_t queue)
{
    hdc_group *group = to_leave;
    for (size_t round = 0;; round++) {
        hdc_buffer buffer{};
        hdc_route route{queue, 0, 0};
        hdc_member_info members[4];
        const hdc_queue_options options{0, 1, 0, HDC_RIGHT_ALL, {}};
        hdc_queue_create(group, nullptr, &options, &route.destination);
        hdc_routes_bind(group, &route, 1);
        hdc_queue_fd(group, route.destination, HDC_READY_RECV);
        hdc_buffer_alloc(group, 1 + round * 997 % 20'000, &buffer);
        hdc_enqueue(group, queue, buffer.handle, 0);
        hdc_dequeue(group, route.destination, 0, &buffer);
        hdc_group_members(group, members, std::size(members));
        hdc_buffer_free(group, buffer.handle);
        hdc_routes_unbind(group, &route, 1);
        hdc_queue_destroy(group, route.destination);
        hdc_group_trim(group);
        if (hdc_group * second;
            round % 4 == 1 && hdc_group_join(name, nullptr, kPatience, &second) == 0)
            hdc_group_leave(second);
    }
}

TEST_F(Processes, MayExitFromASignalHandlerAndLeaveOnTheWay)
{
    if (sanitized())
        GTEST_SKIP() << "a sanitizer takes locks of its own at any point";
    std::mt19937_64 random(seed());
    for (size_t round = 0; round < scaled(150); round++) {
        const int64_t delay = static_cast<int64_t>(random() % (2 * kMs)) * (in_vm() ? 20 : 1);
        const uint32_t queue = self.create(1, HDC_QUEUE_OVERWRITE);
        spawn([&] {
            const Member member(name);
            member.attach({queue});
            to_leave = member;
            std::atexit([] {
                hdc_group_leave(to_leave);
                _exit(0);
            });
            signal(SIGUSR1, [](int) { std::exit(1); }); // NOLINT: this is what is tested
            alarm(kPatience / (1000 * kMs));
            signal_self_after(SIGUSR1, delay);
            keep_busy(name.c_str(), queue);
        }).join();
        ASSERT_FALSE(HasFailure()) << "after " << delay << " ns";
    }
}

} // namespace
} // namespace hdc::test
