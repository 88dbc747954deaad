// SPDX-License-Identifier: GPL-2.0 OR MIT
#pragma once

#include "queue/fixture.hpp"

#include <hdc/jetty.h>
#include <hdc/mailbox.h>
#include <pthread.h>
#include <random>

// This suite holds every pattern to the same rules for waits, wake-ups and locks, by the C calls.
namespace hdc::test {

constexpr int64_t kBrief = 2 * kMs;

// A lock is biased to a thread that has made this many calls in a row.
constexpr int kCallsToBias = 300;

// Just long enough to travel in a block. With kNarrow, two fill a session.
constexpr size_t kBlock = 20 * kKiB;
constexpr hdc_options kNarrow{.send_window = 1};

using OwnedCq = Handle<hdc_cq, hdc_cq_close>;
using OwnedJetty = Handle<hdc_jetty, hdc_jetty_close>;
using OwnedMailbox = Handle<hdc_mailbox, hdc_mailbox_close>;
using OwnedMailer = Handle<hdc_mailer, hdc_mailer_close>;

OwnedCq open_cq(const hdc_options &options = {});
hdc_completion next(hdc_cq *cq);
hdc_completion next(hdc_jetty *jetty);
testing::AssertionResult reports(hdc_cq *cq, uint64_t cookie, uint32_t events, int status = 0);
testing::AssertionResult is_quiet(hdc_cq *cq);

OwnedJetty open_jetty(OwnedSession &session, hdc_cq *cq = nullptr, uint64_t cookie = 0);
ssize_t post_send(hdc_jetty *jetty, const void *data, size_t size, uint64_t cookie = 0);
ssize_t post_recv(hdc_jetty *jetty, void *buffer, size_t capacity, uint64_t cookie = 0);

// Receives until there is no message, and says how many there were.
size_t drain(hdc_session *session);

// A session on which a loan has just failed with EAGAIN. The peer has been sent the first of the
// loans that take up all of its memory, and the client holds the others.
struct AllLent : Pair {
    static constexpr size_t kLoan = 4 * kMiB;

    AllLent();
    int try_loan() const;

    hdc_loan loans[4];
};

// A mailbox with slots so large that few fill a ring. A slot carries a number as its auxiliary
// word.
struct Office {
    explicit Office(const hdc_options &of_both = {}, uint32_t clients = 0);

    // A client in this process.
    OwnedMailer join() const;

    // The number in the next slot, which is freed; or a negative errno value.
    int64_t take(int64_t timeout_ns = kPatience) const;
    size_t drain() const;
    hdc_mail receive() const;

    const std::string name = unique_name();
    const hdc_options options;
    OwnedMailbox mailbox;
};

OwnedMailer connect_mailer(const std::string &name, const hdc_options &options = {});
int post(hdc_mailer *mailer, uint32_t number, int64_t timeout_ns = kPatience);
size_t fill(hdc_mailer *mailer);

// A thread that may be cancelled. Under musl that runs no destructors, so `body` must own nothing.
class Task {
public:
    explicit Task(std::function<void()> body);
    ~Task();
    Task(const Task &) = delete;
    Task &operator=(const Task &) = delete;

    pid_t id() const { return id_; }
    void cancel() const { pthread_cancel(thread_); }

    // Whether it was cancelled. If it never ends, the test fails and the process exits.
    bool join();

private:
    std::function<void()> body_;
    std::atomic<pid_t> id_ = 0;
    pthread_t thread_;
    bool joined_ = false;
};

// Has `callback` hear of the first operation of each kind, until the end of the scope.
class SlowLog {
public:
    explicit SlowLog(std::function<void()> callback);
    ~SlowLog();

    bool heard_of(hdc_operation operation) const { return heard_ >> operation & 1; }

private:
    std::function<void()> callback_;
    std::atomic<unsigned> heard_ = 0;
};

// An event loop's view of one descriptor.
class EventLoop {
public:
    enum class Trigger { level, edge };
    static constexpr Trigger kTriggers[] = {Trigger::level, Trigger::edge};

    EventLoop(int fd, Trigger trigger);
    ~EventLoop();
    EventLoop(const EventLoop &) = delete;
    EventLoop &operator=(const EventLoop &) = delete;

    bool wakes(int64_t timeout_ns = kPatience) const;

    // Repeats `attempt` after each wake-up until it gives something other than EAGAIN. A wake-up
    // that never comes gives ETIMEDOUT.
    int64_t retry(const std::function<int64_t()> &attempt) const;

private:
    int epoll_;
};

// Pauses that mostly end while the other side is getting ready to sleep, and sometimes after that.
class RandomPauses {
public:
    void pause();

private:
    std::mt19937_64 random_{seed()};
};

} // namespace hdc::test
