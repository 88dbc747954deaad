// SPDX-License-Identifier: GPL-2.0 OR MIT
// Counters, timing and the log of slow operations, none of which needs a privilege.
#include "support/harness.hpp"

#include <csignal>
#include <cstring>
#include <hdc/hdc.hpp>
#include <numeric>
#include <thread>

namespace hdc::test {
namespace {

using namespace std::chrono_literals;

constexpr uint64_t kNever = UINT64_MAX;

struct Report {
    hdc_slow_report fields;
    std::string name;
    std::string text;
};

uint64_t phase(hdc_operation operation, const hdc_timing &timing, std::string_view name)
{
    unsigned index = 0;
    while (hdc_phase_name(operation, index) != name)
        index++;
    return timing.phase_ns[index];
}

uint64_t sum(const hdc_timing &timing)
{
    return std::accumulate(std::begin(timing.phase_ns), std::end(timing.phase_ns), uint64_t{0});
}

// Runs `action` on another thread once this one has gone to sleep in the session.
std::jthread once_asleep(const Session &session, const std::function<void()> &action)
{
    const auto sleeps = [&session] {
        const hdc_end_stats own = session.stats().own;
        return own.send.sleeps + own.recv.sleeps;
    };
    return std::jthread([=, before = sleeps(), sleeper = gettid()] {
        EXPECT_TRUE(eventually([&] { return sleeps() > before && asleep(sleeper); }));
        action();
    });
}

class Stats : public LeakChecked {
protected:
    Stats()
    {
        for (int operation = 0; operation < HDC_OP_COUNT; operation++)
            hdc_set_threshold(static_cast<hdc_operation>(operation), kNever);
    }

    ~Stats() override
    {
        hdc_set_timing(0);
        hdc_set_log_callback(nullptr, nullptr);
    }

    void listen_to_log()
    {
        hdc_set_log_callback(
            [](void *list, const hdc_slow_report *report) {
                static_cast<std::vector<Report> *>(list)->push_back(
                    {*report, report->name, report->text});
            },
            &reports);
    }

    void exchange(size_t size = 100)
    {
        ASSERT_TRUE(client.send(std::span(buffer).first(size)));
        ASSERT_EQ(server.recv(buffer), size);
    }

    static Options sleepy()
    {
        Options options{};
        options.wait_policy = HDC_WAIT_SLEEP;
        options.max_message_size = 1 << 20;
        return options;
    }

    const std::string name = unique_name() + "\n\"";
    Listener listener = Listener::listen(name, sleepy()).value();
    Connector connector = Connector::open(name, sleepy()).value();
    Session server = listener.accept().value();
    Session client = connector.finish().value();
    std::vector<std::byte> buffer = pattern(1 << 20, 1);
    std::vector<Report> reports;
};

TEST_F(Stats, EachEndSeesItsOwnCountersAndItsPeers)
{
    for (const size_t size : {0, 32, 5000, 100000})
        exchange(size);
    ASSERT_TRUE(server.send(std::span(buffer).first(7)));

    const hdc_session_stats here = client.stats();
    const hdc_session_stats there = server.stats();
    EXPECT_EQ(here.own.send.messages, 4);
    EXPECT_EQ(here.own.send.bytes, 105032);
    EXPECT_EQ(here.peer.recv.bytes, 105032);
    EXPECT_EQ(here.peer.send.bytes, 7);
    EXPECT_EQ(here.own.recv.messages, 0);
    EXPECT_EQ(std::memcmp(&here.own, &there.peer, sizeof here.own), 0);
    EXPECT_EQ(std::memcmp(&here.peer, &there.own, sizeof here.own), 0);
}

TEST_F(Stats, FailuresAreCountedByCause)
{
    EXPECT_FALSE(server.recv(buffer, no_wait));
    EXPECT_FALSE(server.recv(buffer, 1ms));
    struct sigaction action{};
    action.sa_handler = [](int) {};
    sigaction(SIGUSR1, &action, nullptr);
    {
        const std::jthread helper =
            once_asleep(server, [self = pthread_self()] { pthread_kill(self, SIGUSR1); });
        EXPECT_EQ(server.recv(buffer).error(), std::errc::interrupted);
    }
    EXPECT_FALSE(client.send(pattern(buffer.size() + 1, 1)));
    ASSERT_TRUE(client.send(buffer));
    EXPECT_FALSE(server.recv({}));
    EXPECT_FALSE(client.send(Loan(nullptr, {})));
    client.shutdown();
    EXPECT_FALSE(server.send({}));

    const hdc_session_stats stats = server.stats();
    EXPECT_EQ(stats.own.recv.stalls, 3);
    EXPECT_EQ(stats.own.recv.timeouts, 1);
    EXPECT_EQ(stats.own.recv.interruptions, 1);
    EXPECT_EQ(stats.own.recv.too_big, 1);
    EXPECT_EQ(stats.own.recv.disconnects + stats.own.recv.protocol_errors +
                  stats.own.recv.other_errors,
              0);
    EXPECT_EQ(stats.own.send.disconnects, 1);
    EXPECT_EQ(stats.peer.send.too_big, 1);
    EXPECT_EQ(stats.peer.send.other_errors, 1);
}

TEST_F(Stats, AFullSenderStallsSleepsAndIsWokenAndTheTimeShowsUnderRoom)
{
    while (client.send(buffer, no_wait)) {
    }
    hdc_set_timing(1);
    {
        const std::jthread reader = once_asleep(client, [&] {
            std::this_thread::sleep_for(30ms);
            EXPECT_TRUE(server.recv_view());
        });
        ASSERT_TRUE(client.send(buffer));
    }
    const hdc_session_stats stats = client.stats();
    EXPECT_EQ(stats.own.send.stalls, 2);
    EXPECT_GE(stats.own.send.sleeps, 1);
    EXPECT_GE(stats.peer.recv.wakeups, 1);
    EXPECT_GE(phase(HDC_OP_SEND, stats.own.send.slowest, "room"), 20 * kMs);
    EXPECT_EQ(stats.own.send.slowest.total_ns, sum(stats.own.send.slowest));
}

TEST_F(Stats, TheWaitForAMessageIsNoPartOfAReceivesTotal)
{
    hdc_set_timing(1);
    {
        const std::jthread writer = once_asleep(server, [&] {
            std::this_thread::sleep_for(30ms);
            EXPECT_TRUE(client.send({}));
        });
        ASSERT_TRUE(server.recv(buffer));
    }
    const hdc_timing slowest = server.stats().own.recv.slowest;
    EXPECT_GE(phase(HDC_OP_RECV, slowest, "idle"), 20 * kMs);
    EXPECT_EQ(slowest.total_ns, sum(slowest) - phase(HDC_OP_RECV, slowest, "idle"));
}

TEST_F(Stats, OnlyTimedOperationsPastTheirThresholdAreSlow)
{
    hdc_set_threshold(HDC_OP_SEND, 0);
    exchange();
    EXPECT_EQ(client.stats().own.send.slowest.total_ns, 0);
    hdc_set_timing(1);
    for (const size_t size : {32, 5000, 100000})
        exchange(size);
    hdc_set_timing(0);
    exchange();

    const hdc_session_stats stats = client.stats();
    EXPECT_EQ(stats.own.send.slow, 3);
    EXPECT_EQ(stats.peer.recv.slow, 0);
    EXPECT_GT(stats.peer.recv.slowest.total_ns, 0);
    EXPECT_EQ(hdc_set_threshold(HDC_OP_COUNT, 1), -EINVAL);
}

TEST_F(Stats, TheEnvironmentSwitchesTimingOn)
{
    if (std::getenv("HDC_TIMING")) {
        exchange();
        EXPECT_GT(client.stats().own.send.slowest.total_ns, 0);
        return;
    }
    Child([] {
        setenv("HDC_TIMING", " On ", 1);
        std::ignore = std::freopen("/dev/null", "w", stdout);
        execl("/proc/self/exe", "trace_test", "--gtest_filter=*TheEnvironmentSwitchesTimingOn",
              nullptr);
        FAIL();
    }).join();
}

TEST_F(Stats, ConnectAcceptAndCloseAreAlwaysTimed)
{
    for (const hdc_operation operation : {HDC_OP_CONNECT, HDC_OP_ACCEPT, HDC_OP_CLOSE})
        hdc_set_threshold(operation, 0);
    listen_to_log();
    Connector second = Connector::open(name).value();
    std::this_thread::sleep_for(20ms);
    const Session accepted = listener.accept().value();
    const hdc_timing connect = second.finish().value().stats().own.open;

    EXPECT_GE(phase(HDC_OP_CONNECT, connect, "wait"), 20 * kMs);
    ASSERT_EQ(reports.size(), 3);
    EXPECT_EQ(reports[0].fields.timing.total_ns, accepted.stats().own.open.total_ns);
    EXPECT_EQ(reports[1].fields.timing.total_ns, connect.total_ns);
    EXPECT_EQ(reports[2].fields.operation, HDC_OP_CLOSE);
    EXPECT_EQ(reports[2].name, name);
}

TEST_F(Stats, TheLogGivesTheBreakdownOnceASecondAndCountsTheRest)
{
    hdc_set_threshold(HDC_OP_SEND, 0);
    hdc_set_timing(1);
    listen_to_log();
    const auto start = std::chrono::steady_clock::now();
    uint32_t sends = 0;
    for (; reports.size() < 2; sends++) {
        exchange();
        std::this_thread::sleep_for(5ms);
    }
    EXPECT_GE(std::chrono::steady_clock::now() - start, 1s);
    EXPECT_EQ(reports[0].fields.suppressed, 0);
    EXPECT_EQ(reports[1].fields.suppressed, sends - 2);

    const auto &[fields, subject, text] = reports[1];
    EXPECT_EQ(fields.id, client.info().id);
    EXPECT_EQ(fields.size, 100);
    EXPECT_TRUE(text.starts_with("slow send on \"test-") && text.contains("\\x0a\\x22\"")) << text;
    EXPECT_TRUE(text.contains(" copy " + std::to_string(phase(HDC_OP_SEND, fields.timing, "copy")) +
                              " post"));
    EXPECT_TRUE(text.ends_with(std::to_string(sends - 2) + " more went unreported")) << text;
}

TEST_F(Stats, TheCallbackMayUseTheSessionThatWasSlow)
{
    hdc_set_threshold(HDC_OP_SEND, 0);
    hdc_set_timing(1);
    hdc_set_log_callback(
        [](void *session, const hdc_slow_report *report) {
            hdc_set_log_callback(nullptr, nullptr);
            EXPECT_EQ(hdc_send(static_cast<hdc_session *>(session), report->text, 4, 0), 0);
        },
        client.get());
    exchange();
    EXPECT_EQ(server.recv(buffer, no_wait), 4);
}

TEST(Phases, NamesEndWhereTheTableDoes)
{
    EXPECT_STREQ(hdc_operation_name(HDC_OP_ROUTE), "route");
    EXPECT_EQ(hdc_operation_name(HDC_OP_COUNT), nullptr);
    EXPECT_STREQ(hdc_phase_name(HDC_OP_CONNECT, 4), "handshake");
    EXPECT_EQ(hdc_phase_name(HDC_OP_CONNECT, HDC_MAX_PHASES), nullptr);
    EXPECT_EQ(hdc_phase_name(HDC_OP_CLOSE, 4), nullptr);
    EXPECT_EQ(hdc_phase_name(HDC_OP_COUNT, 0), nullptr);
}

} // namespace
} // namespace hdc::test
