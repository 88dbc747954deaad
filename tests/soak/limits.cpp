// SPDX-License-Identifier: GPL-2.0 OR MIT
// Each limit is reached and then passed, by a process with little memory and time to spend.
#include "soak/handles.hpp"

#include <csignal>
#include <ctime>
#include <sys/resource.h>

namespace hdc::test {
namespace {

using Limits = LeakChecked;

constexpr uint64_t kSmallPool = 16 * kMega;

void under_caps(const std::function<void()> &body)
{
    Child([&] {
        const rlimit heap{128 * kMega, 128 * kMega}, space{4096 * kMega, 4096 * kMega};
        const rlimit seconds{20, 20};
        must(setrlimit(RLIMIT_DATA, &heap) | setrlimit(RLIMIT_AS, &space) |
             setrlimit(RLIMIT_CPU, &seconds));
        body();
        // No limit covers shared memory.
        rusage usage{};
        getrusage(RUSAGE_SELF, &usage);
        EXPECT_LT(usage.ru_maxrss * kKilo, 256 * kMega);
    }).join();
}

int64_t thread_cpu_ns()
{
    timespec time{};
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return time.tv_sec * 1000 * kMs + time.tv_nsec;
}

// The calls may wait for ever, so a limit that is taken for a lack of room hangs the test.
void expect_refusal(int code, const std::string &words, const std::function<ssize_t()> &call)
{
    SCOPED_TRACE(words);
    const int64_t start = thread_cpu_ns();
    EXPECT_EQ(call(), -code);
    EXPECT_LT(thread_cpu_ns() - start, 200 * kMs);
    EXPECT_TRUE(error_mentions(words));
}

TEST_F(Limits, OfSessions)
{
    under_caps([] {
        const auto listen = [](const std::string &name, const hdc_options &options) {
            return hdc_listen(name.c_str(), &options, OwnedListener().out());
        };
        expect_refusal(ENAMETOOLONG, "at most",
                       [&] { return listen(std::string(kMega, 'n'), {}); });
        expect_refusal(EINVAL, "1 GiB", [&] {
            return listen(unique_name(), {.max_message_size = HDC_MAX_MESSAGE_SIZE + 1});
        });

        const Pair pair;
        hdc_loan loan;
        for (const size_t size : {size_t{HDC_DEFAULT_MAX_MESSAGE_SIZE + 1}, SIZE_MAX}) {
            const iovec pieces[] = {{&loan, size}, {&loan, 2}};
            expect_refusal(EMSGSIZE, "max_message_size",
                           [&] { return hdc_send(pair.client, &loan, size, HDC_FOREVER); });
            expect_refusal(EMSGSIZE, "max_message_size",
                           [&] { return hdc_sendv(pair.client, pieces, 2, HDC_FOREVER); });
            expect_refusal(EMSGSIZE, "max_message_size",
                           [&] { return hdc_take_loan(pair.client, size, HDC_FOREVER, &loan); });
        }
        EXPECT_TRUE(works(pair));

        hdc_view view;
        for (int held = 0; held < HDC_MAX_BLOCKS; held++) {
            must(hdc_send(pair.client, "x", 1, 0));
            must(hdc_recv_view(pair.server, 0, &view));
            must(hdc_take_loan(pair.client, 1, 0, &loan));
        }
        must(hdc_send(pair.client, "x", 1, 0));
        expect_refusal(ENOBUFS, "4096 views",
                       [&] { return hdc_recv_view(pair.server, HDC_FOREVER, &view); });
        expect_refusal(ENOBUFS, "own loans",
                       [&] { return hdc_take_loan(pair.client, 1, HDC_FOREVER, &loan); });
        EXPECT_EQ(try_receive(pair.server), 1);
    });
}

TEST_F(Limits, OfJetties)
{
    under_caps([] {
        Pair pair;
        OwnedJetty jetty;
        hdc_jetty_options options{.recv_depth = HDC_JETTY_MAX_DEPTH + 1};
        expect_refusal(EINVAL, "at most 65536",
                       [&] { return hdc_jetty_open(pair.client, &options, jetty.out()); });
        options.recv_depth--;
        must(hdc_jetty_open(pair.client.release(), &options, jetty.out()));
        const std::vector<hdc_recv_request> list(HDC_JETTY_MAX_DEPTH + 1);
        EXPECT_EQ(hdc_jetty_post_recv(jetty, list.data(), list.size()), HDC_JETTY_MAX_DEPTH);
        expect_refusal(ENOBUFS, "depth",
                       [&] { return hdc_jetty_post_recv(jetty, list.data(), 1); });
    });
}

TEST_F(Limits, OfMailboxes)
{
    under_caps([] {
        const std::string name = unique_name();
        expect_refusal(EINVAL, "limit of 2032", [&] {
            return hdc_mailbox_open(name.c_str(), HDC_MAILBOX_MAX_SLOT_SIZE + 1, 0, nullptr,
                                    OwnedMailbox().out());
        });
        const OwnedMailbox mailbox = open_mailbox(name, HDC_MAILBOX_MAX_SLOT_SIZE, 1);
        Child client([&] {
            const OwnedMailer mailer = mailer_to(name);
            hdc_slot slot;
            for (int held = 0; held < HDC_MAILBOX_MAX_ALLOCS; held++)
                must(hdc_mailer_alloc(mailer, 0, &slot));
            expect_refusal(ENOBUFS, "64 allocations",
                           [&] { return hdc_mailer_alloc(mailer, HDC_FOREVER, &slot); });
        });
        hdc_mail joined;
        must(hdc_mailbox_recv(mailbox, kPatience, &joined));
        client.join();
    });
}

TEST_F(Limits, OfBuffers)
{
    under_caps([] {
        expect_refusal(EINVAL, "128 GiB", [] {
            const hdc_group_options options{.pool_size = HDC_MAX_POOL_SIZE + 1};
            return hdc_group_join(unique_name().c_str(), &options, HDC_FOREVER, OwnedGroup().out());
        });
        const OwnedGroup group = join_group(unique_name(), kSmallPool);
        hdc_buffer head, buffer;
        const auto allocate = [&](size_t size) { return hdc_buffer_alloc(group, size, &buffer); };
        expect_refusal(EMSGSIZE, "4 GiB", [&] { return allocate(SIZE_MAX); });
        expect_refusal(EMSGSIZE, "pool", [&] { return allocate(HDC_MAX_BUFFER_SIZE); });

        must(hdc_buffer_alloc(group, 1, &head));
        expect_refusal(ERANGE, "256 bytes", [&] {
            return hdc_buffer_set_user_data(group, head.handle, HDC_USER_DATA_SIZE, "x", 1);
        });
        const auto append = [&] {
            return allocate(1) ?: hdc_chain_append(group, head.handle, buffer.handle);
        };
        for (int count = 1; count < HDC_MAX_CHAIN; count++)
            must(append());
        expect_refusal(E2BIG, "limit of 128", append);

        while (allocate(1) == 0) {
        }
        expect_refusal(ENOMEM, "no room", [&] { return allocate(1); });
        must(hdc_buffer_free(group, head.handle));
        EXPECT_EQ(allocate(1), 0);
    });
}

TEST_F(Limits, OfQueuesAndGrants)
{
    under_caps([] {
        const OwnedGroup group = join_group(unique_name(), kSmallPool);
        uint32_t queue;
        const auto create = [&](const std::string &name, uint32_t depth) {
            const hdc_queue_options options{.depth = depth};
            return hdc_queue_create(group, name.c_str(), &options, &queue);
        };
        expect_refusal(EINVAL, "limit of 8192",
                       [&] { return create("", HDC_MAX_QUEUE_DEPTH + 1); });
        expect_refusal(ENAMETOOLONG, "limit of 127",
                       [&] { return create(std::string(HDC_QUEUE_NAME_MAX + 1, 'n'), 1); });

        must(create(std::string(HDC_QUEUE_NAME_MAX, 'n'), HDC_MAX_QUEUE_DEPTH));
        std::vector<Child> grantees;
        const auto grant = [&] {
            const pid_t pid = grantees.emplace_back([] { stay(); }).pid();
            return hdc_queue_grant(group, queue, pid, HDC_RIGHT_DEQUEUE);
        };
        // The creator has the first.
        for (int count = 1; count < 256; count++)
            must(grant());
        expect_refusal(ENOSPC, "256 living processes", grant);

        for (int count = 1; count < HDC_MAX_QUEUES; count++)
            must(create("", 1));
        expect_refusal(ENOSPC, "limit of 4096", [&] { return create("", 1); });
    });
}

TEST_F(Limits, OfMembers)
{
    under_caps([] {
        const std::string name = unique_name();
        const Baton joined;
        std::vector<Child> members;
        while (members.size() < HDC_MAX_MEMBERS) {
            members.emplace_back([&] {
                const OwnedGroup group = join_group(name, kSmallPool);
                joined.pass();
                stay();
            });
            joined.take();
            ASSERT_FALSE(HasFailure());
        }
        expect_refusal(EUSERS, "limit of 250", [&] {
            return hdc_group_join(name.c_str(), nullptr, HDC_FOREVER, OwnedGroup().out());
        });
        for (const Child &member : members)
            kill(member.pid(), SIGKILL);
    });
}

} // namespace
} // namespace hdc::test
