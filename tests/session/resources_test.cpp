// SPDX-License-Identifier: GPL-2.0 OR MIT
// What a session costs, and what happens when that cannot be had.
#include "session/countdown.hpp"
#include "session/peers.hpp"
#include "session/syscalls.hpp"
#include "uapi/hdc.h"

#include <climits>
#include <fcntl.h>
#include <fstream>
#include <linux/mman.h> // MADV_POPULATE_WRITE, which not every C library names
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>

namespace hdc::test {
namespace {

using Cost = LeakChecked;
using Shortage = LeakChecked;

// The life of a session, in which any one step may fail and must then work at the second try.
class Life {
public:
    explicit Life(Countdown &countdown) : countdown_(countdown) {}

    // Gives the number of steps that failed.
    int live(const std::string &name)
    {
        step([&] { return hdc_listen(name.c_str(), nullptr, listener_.out()); });
        step([&] { return open(name.c_str()); });
        for (const size_t size : {size_t{10}, 8 * kKilo, kLarge, 2 * kLarge}) {
            std::vector<std::byte> bytes = pattern(size, size);
            hdc_loan loan;
            hdc_view view;
            step([&] { return hdc_send(client_, bytes.data(), size, 0); });
            step([&] { return hdc_recv_view(server_, 0, &view); });
            EXPECT_TRUE(view.size == size && has_pattern(bytes_of(view), size));
            step([&] { return hdc_take_loan(server_, size, 0, &loan); });
            fill_pattern(bytes_of(loan), 1);
            step([&] { return hdc_send_loan(server_, &loan, size, 0); });
            step([&] { return hdc_recv(client_, bytes.data(), size, 0); });
            EXPECT_TRUE(has_pattern(bytes, 1));
            step([&] { return hdc_release_view(server_, &view); });
        }
        EXPECT_TRUE(try_receive(client_) == -EAGAIN && try_receive(server_) == -EAGAIN);
        step([&] { return client_.reset(), server_.reset(), listener_.reset(), 0; });
        return failures_;
    }

private:
    int open(const char *name)
    {
        OwnedConnector connector;
        return hdc_connector_open(name, nullptr, connector.out())
                   ?: std::min(hdc_listener_waiting(listener_, nullptr, 0), 0)
                   ?: hdc_accept(listener_, 0, server_.out())
                   ?: hdc_connector_finish(connector, 0, client_.out());
    }

    template <class Call>
    void step(Call call)
    {
        countdown_.running = true;
        const ssize_t code = call();
        countdown_.running = false;
        if (code >= 0)
            return;
        EXPECT_TRUE(code == -ENOMEM || code == -EMFILE) << code << ": " << hdc_last_error();
        failures_++;
        must(call());
    }

    Countdown &countdown_;
    int failures_ = 0;
    OwnedListener listener_;
    OwnedSession client_;
    OwnedSession server_;
};

// Says how many turns it took for a life to pass untouched.
int fail_each_in_turn(Countdown &countdown)
{
    const Scratch scratch;
    const Resources before = Resources::count();
    for (int turn = 0;; turn++) {
        SCOPED_TRACE(turn);
        countdown.left = turn;
        const int failures = Life(countdown).live(scratch.file());
        EXPECT_TRUE(Resources::count() == before && access(scratch.file().c_str(), F_OK) < 0);
        if (countdown.left >= 0 || testing::Test::HasFailure())
            return turn;
        EXPECT_LE(failures, 1) << "some steps try again by themselves";
    }
}

// The error with which a system call says that there is too little, or 0 if it takes nothing.
int shortage_of(const seccomp_data &call)
{
    switch (call.nr) {
    case SYS_socket:
    case SYS_accept4:
    case SYS_epoll_create1:
    case SYS_memfd_create:
        return EMFILE;
    case SYS_openat:
        return (call.args[2] & O_ACCMODE) == O_RDWR ? EMFILE : 0;
    case SYS_mmap:
        return call.args[3] & MAP_SHARED ? ENOMEM : 0;
    case SYS_madvise:
        return call.args[2] == MADV_DONTFORK || call.args[2] == MADV_DONTDUMP ||
                       call.args[2] == MADV_POPULATE_WRITE
                   ? ENOMEM
                   : 0;
    case SYS_epoll_ctl:
        return call.args[1] == EPOLL_CTL_ADD ? ENOMEM : 0;
    case SYS_ioctl:
        return call.args[1] == HDC_IOC_CREATE || call.args[1] == HDC_IOC_REDEEM ||
                       call.args[1] == HDC_IOC_ATTACH || call.args[1] == HDC_IOC_COMMIT
                   ? ENOMEM
                   : 0;
    case SYS_mremap:
    case SYS_ftruncate:
    case SYS_bind:
    case SYS_listen:
    case SYS_connect:
        return ENOMEM;
    default:
        return 0;
    }
}

TEST_F(Shortage, OfHeapAtAnyStepIsAnErrorThatLosesNothing)
{
    EXPECT_GT(fail_each_in_turn(heap), 20);
}

TEST_F(Shortage, InAnySystemCallIsAnErrorThatLosesNothing)
{
    Countdown calls;
    supervise([&] { EXPECT_GT(fail_each_in_turn(calls), 20); },
              [&](const seccomp_data &call) {
                  const int code = shortage_of(call);
                  return code && calls.strikes() ? code : 0;
              });
}

TEST_F(Shortage, OfDescriptorsIsEmfileAndTheListenerGoesOn)
{
    const std::string name = unique_name();
    const OwnedListener listener = listen_on(name);
    rlimit usual;
    must(getrlimit(RLIMIT_NOFILE, &usual));
    for (const bool accepting : {false, true}) {
        int code = -EMFILE, refusals = -1;
        for (rlim_t spare = 0; code == -EMFILE; spare++, refusals++) {
            OwnedConnector connector = accepting ? start_connect(name) : OwnedConnector();
            const int lowest_free = dup(STDOUT_FILENO);
            close(lowest_free);
            const rlimit tight{lowest_free + spare, usual.rlim_max};
            must(setrlimit(RLIMIT_NOFILE, &tight));
            code = accepting ? hdc_accept(listener, 0, OwnedSession().out())
                             : hdc_connector_open(name.c_str(), nullptr, connector.out());
            must(setrlimit(RLIMIT_NOFILE, &usual));
            connector.reset();
            EXPECT_TRUE(works(Pair(listener, name)));
        }
        EXPECT_TRUE(code == 0 && refusals >= 2) << code << " after " << refusals;
    }
}

TEST_F(Shortage, IsNamedEvenIfTheClientHasLeft)
{
    const std::string name = unique_name();
    const OwnedListener listener = listen_on(name);
    start_connect(name);
    supervise(
        [&] {
            const int code = hdc_accept(listener, 0, OwnedSession().out());
            EXPECT_TRUE(code == -ENOMEM && error_mentions("memory")) << hdc_last_error();
        },
        [](const seccomp_data &call) {
            return call.nr == SYS_mmap || call.nr == SYS_ioctl ? shortage_of(call) : 0;
        });
}

TEST_F(Shortage, OfFileSizeIsAnErrorAndNoSignal)
{
    Child([] {
        const std::string name = unique_name();
        const OwnedListener listener = listen_on(name, {.backend = HDC_BACKEND_MEMFD});
        const hdc_options memfd{.backend = HDC_BACKEND_MEMFD};
        set_limit(RLIMIT_FSIZE, 16 * kMega);
        const Pair pair(listener, name, memfd);
        must(send_pattern(pair.client, kMega, 1));
        EXPECT_EQ(send_pattern(pair.server, 8 * kMega, 1), -ENOMEM);
        EXPECT_TRUE(error_mentions("RLIMIT_FSIZE"));

        set_limit(RLIMIT_FSIZE, 100 * kKilo);
        const OwnedConnector connector = start_connect(name, memfd);
        EXPECT_EQ(hdc_accept(listener, 0, OwnedSession().out()), -EFBIG);
        EXPECT_TRUE(error_mentions("ulimit -f"));
        EXPECT_EQ(hdc_connector_finish(connector, 0, OwnedSession().out()), -EFBIG);
    }).join();
}

// Lowers one of the module's parameters until the end of the scope.
class Quota {
public:
    Quota(const std::string &name, size_t value) : path_("/sys/module/hdc/parameters/" + name)
    {
        std::ifstream(path_) >> before_;
        std::ofstream(path_) << value;
    }

    ~Quota() { std::ofstream(path_) << before_; }

private:
    std::string path_;
    size_t before_ = 0;
};

TEST_F(Shortage, OfOneUsersQuotaSparesOtherUsers)
{
    if (!in_vm() || !on_module())
        GTEST_SKIP() << "needs a module whose parameters may be changed";
    const Quota ends("max_ends", 6), bytes("max_bytes", 4 * kMega);
    const Baton exhausted, checked;
    Child greedy([&] {
        become_user(54321);
        const std::string name = unique_name();
        const OwnedListener listener = listen_on(name);
        Pair pairs[] = {{listener, name}, {listener, name}, {listener, name}};
        EXPECT_EQ(hdc_connect(name.c_str(), nullptr, 0, OwnedSession().out()), -EDQUOT);
        hdc_loan loan;
        for (int i = 0; i < 3; i++)
            must(hdc_take_loan(pairs[0].client, kMega, 0, &loan));
        EXPECT_EQ(send_pattern(pairs[1].client, kMega, 1), -EDQUOT);
        EXPECT_TRUE(error_mentions("quota"));
        exhausted.pass();
        checked.take();

        pairs[0].client.reset();
        pairs[0].server.reset();
        must(send_pattern(pairs[1].client, kMega, 1));
        EXPECT_TRUE(receives(pairs[1].server, kMega, 1) && works(Pair(listener, name)));
    });
    exhausted.take();
    const Pair modest;
    must(send_pattern(modest.client, 2 * kMega, 1));
    checked.pass();
    greedy.join();
}

TEST_F(Shortage, DoesNotComeFromMoreDeadPeersThanTheQuotaHolds)
{
    if (!in_vm() || !on_module())
        GTEST_SKIP() << "needs a module whose parameters may be changed";
    const Quota ends("max_ends", 4), bytes("max_bytes", kMega);
    for (int round = 0; round < 12; round++) {
        Remote peer([](hdc_session *session) {
            must(send_pattern(session, 2 * kLarge, 1));
            stay();
        });
        hdc_view view;
        must(hdc_recv_view(peer.session, kPatience, &view));
        peer.child.kill();
    }
}

TEST_F(Cost, OfAnIdleEndIsOneDescriptorThreeMappingsAndAFewPages)
{
    const Resources before = Resources::count();
    const size_t resident = resident_shared_bytes();
    const Pair pair;
    EXPECT_TRUE(works(pair));
    EXPECT_EQ(try_receive(pair.server, kMs), -ETIMEDOUT);
    EXPECT_EQ(Resources::count().descriptors - before.descriptors, 2U);
    must(hdc_session_fd(pair.client));
    EXPECT_EQ(Resources::count().descriptors - before.descriptors, 3U);
    EXPECT_LE(Resources::count().shared_mappings - before.shared_mappings, 2 * 3U);
    EXPECT_LE(resident_shared_bytes() - resident, 2 * 3U * getpagesize());
}

TEST_F(Cost, OfABusySessionIsNoSystemCallAndNoAllocation)
{
    std::atomic<size_t> calls = 0;
    supervise(
        [&] {
            const Pair pair;
            std::vector<std::byte> buffer(kLarge);
            const auto stream = [&](size_t rounds) {
                for (size_t round = 0; round < rounds; round++) {
                    hdc_loan loan;
                    hdc_view view;
                    for (int i = 0; i < 30; i++)
                        must(hdc_send(pair.client, buffer.data(), i * i, HDC_FOREVER));
                    must(hdc_send(pair.client, buffer.data(), kLarge, HDC_FOREVER));
                    must(hdc_take_loan(pair.client, kLarge, HDC_FOREVER, &loan));
                    must(hdc_send_loan(pair.client, &loan, kLarge, HDC_FOREVER));
                    for (int i = 0; i < 31; i++)
                        must(hdc_recv(pair.server, buffer.data(), kLarge, HDC_FOREVER));
                    must(hdc_recv_view(pair.server, HDC_FOREVER, &view));
                    must(hdc_release_view(pair.server, &view));
                }
            };
            const size_t rounds = scaled(3000), at_first = calls;
            stream(100);
            const size_t once_warm = calls;
            heap.start(INT_MAX);
            stream(rounds);
            heap.stop();
            EXPECT_EQ(calls - once_warm, 0U);
            EXPECT_EQ(heap.left, INT_MAX);
            EXPECT_GT(once_warm, at_first) << "committing memory should have been counted";
        },
        [&](const seccomp_data &) {
            calls++;
            return 0;
        });
}

TEST_F(Cost, IncludesNoThreadSignalHandlerOrOutput)
{
    Countdown never;
    std::atomic<int> intrusion = 0;
    const auto judge = [&](const seccomp_data &call) {
        const bool prints = (call.nr == SYS_write || call.nr == SYS_writev) && call.args[0] <= 2;
        if (never.running && (prints || call.nr == SYS_clone || call.nr == SYS_clone3 ||
                              call.nr == SYS_rt_sigaction))
            intrusion = call.nr;
        return 0;
    };
    supervise([&] { EXPECT_EQ(Life(never).live(unique_name()), 0); }, judge);
    EXPECT_EQ(intrusion, 0);
}

} // namespace
} // namespace hdc::test
