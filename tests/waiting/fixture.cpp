// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "waiting/fixture.hpp"

#include <sys/epoll.h>

namespace hdc::test {

OwnedCq open_cq(const hdc_options &options)
{
    OwnedCq cq;
    must(hdc_cq_open(&options, cq.out()));
    return cq;
}

hdc_completion next(hdc_cq *cq)
{
    hdc_completion one{};
    must(hdc_cq_poll(cq, &one, 1, kPatience));
    return one;
}

hdc_completion next(hdc_jetty *jetty)
{
    hdc_completion one{};
    must(hdc_jetty_poll(jetty, &one, 1, kPatience));
    return one;
}

testing::AssertionResult reports(hdc_cq *cq, uint64_t cookie, uint32_t events, int status)
{
    const hdc_completion one = next(cq);
    return testing::AssertionResult(one.cookie == cookie && one.events == events &&
                                    one.status == status)
           << "cookie " << one.cookie << ", events " << one.events << ", status " << one.status;
}

testing::AssertionResult is_quiet(hdc_cq *cq)
{
    hdc_completion one{};
    const ssize_t result = hdc_cq_poll(cq, &one, 1, kBrief);
    return testing::AssertionResult(result == -ETIMEDOUT)
           << "the poll gave " << result << ", with the events " << one.events;
}

OwnedJetty open_jetty(OwnedSession &session, hdc_cq *cq, uint64_t cookie)
{
    const hdc_jetty_options options{.cq = cq, .cookie = cookie};
    OwnedJetty jetty;
    must(hdc_jetty_open(session, &options, jetty.out()));
    session.release();
    return jetty;
}

ssize_t post_send(hdc_jetty *jetty, const void *data, size_t size, uint64_t cookie)
{
    const hdc_send_request request{data, size, cookie};
    return hdc_jetty_post_send(jetty, &request, 1);
}

ssize_t post_recv(hdc_jetty *jetty, void *buffer, size_t capacity, uint64_t cookie)
{
    const hdc_recv_request request{buffer, capacity, cookie};
    return hdc_jetty_post_recv(jetty, &request, 1);
}

size_t drain(hdc_session *session)
{
    size_t count = 0;
    while (try_receive(session) >= 0)
        count++;
    return count;
}

AllLent::AllLent() : Pair({.max_message_size = kLoan})
{
    for (hdc_loan &loan : loans)
        must(hdc_take_loan(client, kLoan, 0, &loan));
    must(hdc_send_loan(client, &loans[0], 1, 0));
    EXPECT_EQ(try_loan(), -EAGAIN);
}

int AllLent::try_loan() const
{
    hdc_loan loan;
    return hdc_take_loan(client, kLoan, 0, &loan);
}

Office::Office(const hdc_options &of_both, uint32_t clients) : options(of_both)
{
    must(hdc_mailbox_open(name.c_str(), HDC_MAILBOX_MAX_SLOT_SIZE, clients, &options,
                          mailbox.out()));
}

OwnedMailer Office::join() const
{
    OwnedMailer mailer;
    std::jthread connecting(
        [&] { EXPECT_EQ(hdc_mailer_connect(name.c_str(), &options, kPatience, mailer.out()), 0); });
    EXPECT_EQ(receive().kind, HDC_MAIL_JOINED);
    connecting.join();
    return mailer;
}

int64_t Office::take(int64_t timeout_ns) const
{
    hdc_mail mail;
    if (const int code = hdc_mailbox_recv(mailbox, timeout_ns, &mail))
        return code;
    return hdc_mailbox_free(mailbox, &mail) ?: int64_t{mail.aux};
}

size_t Office::drain() const
{
    size_t count = 0;
    while (take(0) >= 0)
        count++;
    return count;
}

hdc_mail Office::receive() const
{
    hdc_mail mail;
    must(hdc_mailbox_recv(mailbox, kPatience, &mail));
    return mail;
}

OwnedMailer connect_mailer(const std::string &name, const hdc_options &options)
{
    OwnedMailer mailer;
    must(hdc_mailer_connect(name.c_str(), &options, kPatience, mailer.out()));
    return mailer;
}

int post(hdc_mailer *mailer, uint32_t number, int64_t timeout_ns)
{
    hdc_slot slot;
    return hdc_mailer_alloc(mailer, timeout_ns, &slot) ?: hdc_mailer_post(mailer, &slot, 1, number);
}

size_t fill(hdc_mailer *mailer)
{
    uint32_t count = 0;
    while (post(mailer, count, 0) == 0)
        count++;
    return count;
}

Task::Task(std::function<void()> body) : body_(std::move(body))
{
    const auto run = [](void *self) -> void * {
        auto *task = static_cast<Task *>(self);
        task->id_ = gettid();
        task->body_();
        return nullptr;
    };
    // musl's default stack is little more than the buffer of try_receive().
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 2 * kMiB);
    const int error = pthread_create(&thread_, &attributes, run, this);
    pthread_attr_destroy(&attributes);
    must(-error);
    while (id_ == 0)
        usleep(50);
}

Task::~Task()
{
    if (!joined_)
        join();
}

bool Task::join()
{
    timespec limit{};
    clock_gettime(CLOCK_REALTIME, &limit);
    limit.tv_sec += kPatience / (1000 * kMs);
    void *result = nullptr;
    if (pthread_timedjoin_np(thread_, &result, &limit) != 0) {
        ADD_FAILURE() << "a thread is stuck in a call";
        std::fflush(nullptr);
        _exit(EXIT_FAILURE);
    }
    joined_ = true;
    return result == PTHREAD_CANCELED;
}

SlowLog::SlowLog(std::function<void()> callback) : callback_(std::move(callback))
{
    for (int operation = 0; operation < HDC_OP_COUNT; operation++)
        hdc_set_threshold(static_cast<hdc_operation>(operation), 0);
    hdc_set_timing(1);
    hdc_set_log_callback(
        [](void *self, const hdc_slow_report *report) {
            auto *log = static_cast<SlowLog *>(self);
            const unsigned bit = 1U << report->operation;
            if (!(log->heard_.fetch_or(bit) & bit))
                log->callback_();
        },
        this);
}

SlowLog::~SlowLog()
{
    hdc_set_log_callback(nullptr, nullptr);
    hdc_set_timing(0);
}

EventLoop::EventLoop(int fd, Trigger trigger) : epoll_(epoll_create1(EPOLL_CLOEXEC))
{
    epoll_event event{trigger == Trigger::edge ? EPOLLIN | EPOLLET : EPOLLIN, {}};
    EXPECT_EQ(epoll_ctl(epoll_, EPOLL_CTL_ADD, fd, &event), 0) << "the descriptor is " << fd;
}

EventLoop::~EventLoop()
{
    close(epoll_);
}

bool EventLoop::wakes(int64_t timeout_ns) const
{
    epoll_event event{};
    const int count = epoll_wait(epoll_, &event, 1, static_cast<int>(timeout_ns / kMs));
    EXPECT_FALSE(event.events & EPOLLERR);
    return count == 1;
}

int64_t EventLoop::retry(const std::function<int64_t()> &attempt) const
{
    for (;;) {
        if (const int64_t result = attempt(); result != -EAGAIN)
            return result;
        if (!wakes())
            return -ETIMEDOUT;
    }
}

void RandomPauses::pause()
{
    const uint64_t longest_ns = random_() % 32 == 0 ? 800'000 : 10'000;
    const auto end =
        std::chrono::steady_clock::now() + std::chrono::nanoseconds(random_() % longest_ns);
    while (std::chrono::steady_clock::now() < end) {
    }
}

} // namespace hdc::test
