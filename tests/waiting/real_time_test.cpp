// SPDX-License-Identifier: GPL-2.0 OR MIT
// Timeouts hold behind a thread that is inside a call, and locks inherit priority.
#include "waiting/fixture.hpp"

#include <csignal>
#include <cstring>
#include <semaphore.h>
#include <sys/mman.h>

namespace hdc::test {
namespace {

using Clock = std::chrono::steady_clock;
using std::chrono::nanoseconds;

// Whether the thread that gets into a call first had been the only user of the handle.
enum class Use { shared, sole };

// Its post is safe in a signal handler.
class Semaphore {
public:
    Semaphore() { sem_init(&count_, 0, 0); }
    ~Semaphore() { sem_destroy(&count_); }

    void post() { sem_post(&count_); }

    void wait()
    {
        while (sem_wait(&count_) != 0) {
        }
    }

private:
    sem_t count_;
};

// Memory whose first use runs `on_touch` in a signal handler, in the middle of the call that uses
// it.
class Trap {
public:
    explicit Trap(std::function<void()> on_touch) : on_touch_(std::move(on_touch))
    {
        current = this;
        struct sigaction action{};
        action.sa_flags = SA_RESETHAND;
        action.sa_handler = [](int) {
            current->on_touch_();
            mprotect(current->memory, kLarge, PROT_READ | PROT_WRITE);
        };
        sigaction(SIGSEGV, &action, &before_);
    }

    ~Trap()
    {
        sigaction(SIGSEGV, &before_, nullptr);
        munmap(memory, kLarge);
    }

    void *const memory = mmap(nullptr, kLarge, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

private:
    static inline Trap *current;
    std::function<void()> on_touch_;
    struct sigaction before_{};
};

// One way to use a handle.
struct Usage {
    std::function<int64_t(void *memory, int64_t timeout_ns)> call;

    // Undoes one call, so that any number of them go through.
    std::function<void()> undo;
};

class BehindACall : public LeakChecked {
protected:
    void enter(const Usage &usage, Use use, const Trap &trap)
    {
        for (int calls = use == Use::sole ? kCallsToBias : 1; calls > 0; calls--) {
            EXPECT_GE(usage.call(bytes.data(), kPatience), 0);
            usage.undo();
        }
        EXPECT_GE(usage.call(trap.memory, kPatience), 0);
    }

    Usage sending(size_t size) const
    {
        return {[=, this](void *data, int64_t timeout) {
                    return hdc_send(pair.client, data, size, timeout);
                },
                [this] { try_receive(pair.server); }};
    }

    // There is a message for each of two receives.
    Usage receiving(size_t size) const
    {
        const auto supply = [=, this] { must(hdc_send(pair.client, message.data(), size, 0)); };
        supply();
        supply();
        return {[=, this](void *buffer, int64_t timeout) {
                    return hdc_recv(pair.server, buffer, size, timeout);
                },
                supply};
    }

    void for_each_size_and_use(const std::function<void(size_t, Use)> &body)
    {
        for (const size_t size : {size_t{32}, kKiB, kLarge}) {
            for (const Use use : {Use::shared, Use::sole}) {
                SCOPED_TRACE(testing::Message()
                             << size << " bytes, " << (use == Use::sole ? "sole" : "shared")
                             << " use");
                pair = Pair();
                body(size, use);
            }
        }
    }

    Pair pair;
    const std::vector<std::byte> message = pattern(kLarge, 0);
    std::vector<std::byte> bytes = message;
};

class StuckCall : public BehindACall {
protected:
    void expect_timeouts_to_hold(const Usage &usage, Use use)
    {
        constexpr int64_t kTimeout = 15 * kMs;
        Semaphore stuck;
        Semaphore released;
        const Trap trap([&] {
            stuck.post();
            released.wait();
        });
        Task first([&] { enter(usage, use, trap); });
        stuck.wait();
        Task([&] {
            const auto start = Clock::now();
            EXPECT_EQ(usage.call(bytes.data(), kTimeout), -ETIMEDOUT);
            EXPECT_GE(Clock::now() - start, nanoseconds(kTimeout));
            // One prompt answer is proof enough on a busy machine.
            EXPECT_TRUE(eventually([&] {
                const auto asked = Clock::now();
                EXPECT_EQ(usage.call(bytes.data(), 0), -EAGAIN);
                return Clock::now() - asked < nanoseconds((in_vm() ? 200 : 30) * kMs);
            }));
        }).join();
        released.post();
        first.join();
        EXPECT_GE(usage.call(bytes.data(), 0), 0);
    }
};

TEST_F(StuckCall, HoldsASendUpOnlyUntilItsTimeout)
{
    for_each_size_and_use([&](size_t size, Use use) {
        expect_timeouts_to_hold(sending(size), use);
        EXPECT_EQ(drain(pair.server), 2U);
        EXPECT_TRUE(works(pair));
    });
}

TEST_F(StuckCall, HoldsAReceiveUpOnlyUntilItsTimeout)
{
    for_each_size_and_use([&](size_t size, Use use) {
        expect_timeouts_to_hold(receiving(size), use);
        EXPECT_EQ(drain(pair.server), 0U);
        EXPECT_TRUE(works(pair));
    });
}

// Each new copy of the finished part would hold a poll up beyond its timeout.
TEST_F(StuckCall, HasAJettyCopyItsUnfinishedMessageOnlyOnce)
{
    const std::vector<int> cores = two_cores();
    if (cores.empty())
        GTEST_SKIP() << "needs two cores";
    Semaphore stuck;
    Semaphore released;
    const Trap trap([&] {
        stuck.post();
        released.wait();
    });
    constexpr size_t kBeforeTrap = 80 * kKiB; // more than the first piece that a sender announces
    must(mprotect(trap.memory, kBeforeTrap, PROT_READ | PROT_WRITE));
    std::memcpy(trap.memory, message.data(), kBeforeTrap);
    // From a first long message, the reader maps the sender's blocks and learns its core.
    Task([&] {
        run_on(cores[0]);
        EXPECT_EQ(hdc_send(pair.client, message.data(), kLarge, 0), 0);
    }).join();
    drain(pair.server);
    const OwnedJetty jetty = open_jetty(pair.server);
    must(post_recv(jetty, bytes.data(), kLarge));
    Task sender([&] {
        run_on(cores[0]);
        EXPECT_EQ(hdc_send(pair.client, trap.memory, kLarge, kPatience), 0);
    });
    stuck.wait();
    Task([&] {
        run_on(cores[1]);
        for (const bool copies : {true, false}) {
            bytes[0] = ~message[0];
            // With a send to report, the poll is sure to look at the receive too.
            must(post_send(jetty, "", 0));
            hdc_completion news[2];
            EXPECT_EQ(hdc_jetty_poll(jetty, news, 2, kPatience), 1);
            EXPECT_EQ(bytes[0] == message[0], copies);
        }
    }).join();
    released.post();
    sender.join();
    EXPECT_EQ(next(jetty).length, kLarge);
    EXPECT_EQ(std::memcmp(bytes.data(), trap.memory, kLarge), 0);
}

class RealTime : public BehindACall {
protected:
    void SetUp() override
    {
        bool allowed = false;
        Task([&] { allowed = take_core(kUrgent); }).join();
        if (!allowed)
            GTEST_SKIP() << "needs the right to use SCHED_FIFO";
    }

    // On one core, an urgent thread preempts an ordinary one in the middle of a call, and makes the
    // same call while a thread of middle priority is ready to hog the core.
    void expect_no_inversion(const Usage &usage, Use use, int64_t timeout_ns)
    {
        Semaphore ready;
        Semaphore inside;
        Semaphore hog_may_start;
        std::atomic<bool> returned = false;
        const Trap trap([&] { inside.post(); });
        const Task hog([&] {
            EXPECT_TRUE(take_core(kMiddle));
            ready.post();
            hog_may_start.wait();
            const auto limit = Clock::now() + nanoseconds(kLongestHogging);
            while (!returned && Clock::now() < limit) {
            }
            EXPECT_TRUE(returned) << "the urgent call waited for the hog";
        });
        const Task urgent([&] {
            EXPECT_TRUE(take_core(kUrgent));
            ready.post();
            inside.wait();
            hog_may_start.post();
            const int64_t result = usage.call(bytes.data(), timeout_ns);
            returned = true;
            EXPECT_TRUE(result >= 0 || (timeout_ns == 0 && result == -EAGAIN)) << result;
        });
        ready.wait();
        ready.wait();
        const Task ordinary([&] {
            EXPECT_TRUE(take_core(0));
            enter(usage, use, trap);
        });
    }

private:
    static constexpr int kMiddle = 1;
    static constexpr int kUrgent = 2;

    // After 950 ms the kernel would let the ordinary thread run anyway.
    static constexpr int64_t kLongestHogging = 700 * kMs;

    bool take_core(int priority) const
    {
        run_on(core_);
        const sched_param parameters{.sched_priority = priority};
        return pthread_setschedparam(pthread_self(), priority ? SCHED_FIFO : SCHED_OTHER,
                                     &parameters) == 0;
    }

    const int core_ = sched_getcpu();
};

TEST_F(RealTime, ASendThatMayNotWaitIsNotHeldUpByAPreemptedSender)
{
    for_each_size_and_use(
        [&](size_t size, Use use) { expect_no_inversion(sending(size), use, 0); });
}

TEST_F(RealTime, ASendThatMayWaitLendsItsPriorityToAPreemptedSender)
{
    for_each_size_and_use([&](size_t size, Use use) {
        expect_no_inversion(sending(size), use, kPatience);
        EXPECT_EQ(drain(pair.server), 2U);
    });
}

TEST_F(RealTime, AReceiveLendsItsPriorityToAPreemptedReceiver)
{
    for_each_size_and_use(
        [&](size_t size, Use use) { expect_no_inversion(receiving(size), use, kPatience); });
}

TEST_F(RealTime, APostToAJettyIsNotHeldUpByAPreemptedOne)
{
    for_each_size_and_use([&](size_t size, Use use) {
        const OwnedJetty jetty = open_jetty(pair.client);
        const auto undo = [&] {
            next(jetty);
            try_receive(pair.server);
        };
        expect_no_inversion(
            {[&](void *data, int64_t) { return post_send(jetty, data, size); }, undo}, use,
            HDC_FOREVER);
    });
}

TEST_F(RealTime, APollOfACompletionQueueIsNotHeldUpByAPreemptedOne)
{
    must(send_pattern(pair.client, 8, 0));
    for (const Use use : {Use::shared, Use::sole}) {
        const OwnedCq cq = open_cq();
        must(hdc_cq_add_session(cq, pair.server, 1));
        const auto poll = [&](void *room, int64_t timeout) {
            return hdc_cq_poll(cq, static_cast<hdc_completion *>(room), 1, timeout);
        };
        expect_no_inversion({poll, [] {}}, use, 0);
    }
}

TEST_F(RealTime, NeitherEndOfAMailboxIsHeldUpByAPreemptedCall)
{
    for (const Use use : {Use::shared, Use::sole}) {
        const Office office;
        const OwnedMailer mailer = office.join();
        must(post(mailer, 0));
        must(post(mailer, 0));
        const auto receive = [&](void *mail, int64_t timeout) {
            return hdc_mailbox_recv(office.mailbox, timeout, static_cast<hdc_mail *>(mail));
        };
        const auto replace = [&] {
            must(hdc_mailbox_free(office.mailbox, reinterpret_cast<hdc_mail *>(bytes.data())));
            must(post(mailer, 0));
        };
        expect_no_inversion({receive, replace}, use, 0);

        const Office other;
        const OwnedMailer client = other.join();
        const auto alloc = [&](void *slot, int64_t timeout) {
            return hdc_mailer_alloc(client, timeout, static_cast<hdc_slot *>(slot));
        };
        const auto deliver = [&] {
            must(hdc_mailer_post(client, reinterpret_cast<hdc_slot *>(bytes.data()), 1, 0));
            must(other.take());
        };
        expect_no_inversion({alloc, deliver}, use, 0);
    }
}

TEST_F(RealTime, AnEnqueueIsNotHeldUpByAPreemptedOne)
{
    for (const Use use : {Use::shared, Use::sole}) {
        const Member self(unique_name());
        const uint32_t queue = self.create(2);
        const auto enqueue = [&](void *data, int64_t timeout) {
            return hdc_enqueue_copy(self, queue, data, 8, nullptr, 0, timeout);
        };
        expect_no_inversion({enqueue, [&] { self.take(queue); }}, use, 0);
    }
}

} // namespace
} // namespace hdc::test
