// SPDX-License-Identifier: GPL-2.0 OR MIT
// Ten times the work may cost ten times the CPU time and memory, give or take the caches.
#include "soak/handles.hpp"

#include <sys/resource.h>

namespace hdc::test {
namespace {

using Growth = LeakChecked;

// Spinning would count as cost.
constexpr hdc_options kSleepy{.wait_policy = HDC_WAIT_SLEEP};

struct Cost {
    double cpu_ms;
    double peak_kib;
};

// Of a process that does nothing else, and of its children.
Cost cost_of(const std::function<void()> &work)
{
    const Baton result;
    Child([&] {
        rlimit files{};
        getrlimit(RLIMIT_NOFILE, &files);
        files.rlim_cur = files.rlim_max;
        setrlimit(RLIMIT_NOFILE, &files);
        work();
        uint64_t microseconds = 0, peak_kib = 0;
        for (const auto whose : {RUSAGE_SELF, RUSAGE_CHILDREN}) {
            rusage usage{};
            getrusage(whose, &usage);
            for (const timeval &time : {usage.ru_utime, usage.ru_stime})
                microseconds += time.tv_sec * 1'000'000 + time.tv_usec;
            peak_kib += usage.ru_maxrss;
        }
        result.pass(microseconds);
        result.pass(peak_kib);
    }).join();
    if (testing::Test::HasFailure())
        throw std::runtime_error("the work failed");
    return {static_cast<double>(result.take()) / 1000, static_cast<double>(result.take())};
}

// A cost that grew with the square would be a hundred times as much.
void expect_linear(size_t usual, const std::function<void(size_t)> &work)
{
    const Cost small = cost_of([&] { work(usual); });
    const double most_ms = 35 * small.cpu_ms;
    Cost large = cost_of([&] { work(10 * usual); });
    // A virtual machine is slow to touch memory for the first time.
    for (int retries = 2; retries > 0 && large.cpu_ms >= most_ms; retries--)
        large = cost_of([&] { work(10 * usual); });
    std::printf("%zu: %.0f ms, %.0f KiB; ten times that: %.0f ms, %.0f KiB\n", usual, small.cpu_ms,
                small.peak_kib, large.cpu_ms, large.peak_kib);
    EXPECT_LT(large.cpu_ms, most_ms);
    EXPECT_LT(large.peak_kib, 12 * small.peak_kib);
}

bool may_open(rlim_t descriptors)
{
    rlimit files{};
    return getrlimit(RLIMIT_NOFILE, &files) == 0 && files.rlim_max >= descriptors;
}

TEST_F(Growth, IsLinearInSessionsOnACompletionQueue)
{
    if (!may_open(11'000))
        GTEST_SKIP() << "needs 11,000 descriptors";
    expect_linear(1000, [](size_t count) {
        const std::string name = unique_name();
        const OwnedListener listener = listen_on(name, kSleepy);
        Child client([&] {
            std::vector<OwnedSession> sessions;
            while (sessions.size() < count)
                sessions.push_back(connect_to(name, kSleepy));
            for (size_t i = 0; i < count; i++) {
                must(send_pattern(sessions[i], 100, i));
                ASSERT_TRUE(receives(sessions[i], 10, i));
            }
        });
        OwnedCq cq;
        must(hdc_cq_open(&kSleepy, cq.out()));
        std::vector<OwnedSession> sessions;
        for (size_t i = 0; i < count; i++)
            must(hdc_cq_add_session(cq, sessions.emplace_back(accept_from(listener)), i));
        for (size_t i = 0; i < count; i++) {
            hdc_completion news;
            must(hdc_cq_poll(cq, &news, 1, kPatience));
            ASSERT_TRUE(news.cookie == i && receives(sessions[i], 100, i));
            must(send_pattern(sessions[i], 10, i));
        }
        client.join();
    });
}

TEST_F(Growth, IsLinearInAMailboxsClients)
{
    if (!may_open(6000))
        GTEST_SKIP() << "needs 6,000 descriptors";
    expect_linear(500, [](size_t count) {
        const std::string name = unique_name();
        const OwnedMailbox mailbox = open_mailbox(name, 8, count, kSleepy);
        Child client([&] {
            std::vector<OwnedMailer> mailers;
            while (mailers.size() < count)
                mailers.push_back(mailer_to(name, kSleepy));
            for (uint32_t i = 0; i < count; i++) {
                hdc_slot slot;
                must(hdc_mailer_alloc(mailers[i], kPatience, &slot));
                must(hdc_mailer_post(mailers[i], &slot, 0, i));
            }
        });
        size_t slots = 0;
        for (hdc_mail mail; hdc_mailbox_recv(mailbox, kPatience, &mail) == 0;) {
            if (mail.kind == HDC_MAIL_SLOT) {
                slots += mail.aux == mail.client;
                must(hdc_mailbox_free(mailbox, &mail));
            }
        }
        EXPECT_EQ(slots, count);
        client.join();
    });
}

TEST_F(Growth, IsLinearInQueuesAndRoutes)
{
    expect_linear(200, [](size_t count) {
        const OwnedGroup group = join_group(unique_name());
        std::vector<hdc_route> routes;
        while (routes.size() < count)
            routes.push_back({create_queue(group), create_queue(group), 0});
        must(hdc_routes_bind(group, routes.data(), count));
        for (const hdc_route &route : routes)
            must(hdc_enqueue_copy(group, route.source, &route.source, 4, nullptr, 0, 0));
        for (const hdc_route &route : routes) {
            uint32_t source = HDC_ANY_QUEUE;
            hdc_message message{.data = &source, .capacity = sizeof source};
            must(hdc_dequeue_copy(group, route.destination, 0, &message));
            ASSERT_EQ(source, route.source);
        }
        must(hdc_routes_unbind(group, routes.data(), count));
        for (const hdc_route &route : routes)
            must(hdc_queue_destroy(group, route.source) |
                 hdc_queue_destroy(group, route.destination));
    });
}

TEST_F(Growth, IsLinearInBuffersHeld)
{
    expect_linear(100'000, [](size_t count) {
        const OwnedGroup group = join_group(unique_name());
        std::vector<hdc_buffer> buffers(count);
        for (hdc_buffer &buffer : buffers)
            must(hdc_buffer_alloc(group, 100, &buffer));
        for (const hdc_buffer &buffer : buffers)
            must(hdc_buffer_free(group, buffer.handle));
    });
}

TEST_F(Growth, IsLinearInTheSizeOfAMessage)
{
    expect_linear(HDC_DEFAULT_MAX_MESSAGE_SIZE, [](size_t size) {
        const Pair pair({.max_message_size = size});
        std::vector<std::byte> bytes = pattern(size, 1);
        must(hdc_send(pair.client, bytes.data(), size, 0));
        hdc_view view;
        must(hdc_recv_view(pair.server, 0, &view));
        EXPECT_TRUE(view.size == size && has_pattern(bytes_of(view), 1));
    });
}

} // namespace
} // namespace hdc::test
