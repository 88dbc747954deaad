// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "queue/fixture.hpp"

#include <atomic>
#include <csignal>
#include <cstring>
#include <list>
#include <random>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

namespace hdc::test {
namespace {

using Deaths = InGroup;

// Workers do a bit of everything until a timer's signal strikes. The test's own process consumes
// three queues that no worker takes from, and there it must get every message once and in order.
//
//   direct        fanned --> first, lossy, last        single --> last
class Mayhem : public InGroup {
protected:
    static constexpr int kWorkers = 2;
    static constexpr int kInputs = 3;

    // The numbers of one worker's messages to one input, kept across its lives.
    struct Lane {
        std::atomic<uint64_t> attempted;
        std::atomic<uint64_t> confirmed;
    };

    struct Label {
        uint64_t lane;
        uint64_t number;
        uint64_t confirmed_before;
    };

    struct Output {
        uint32_t queue;
        uint64_t last[kWorkers * kInputs] = {};
        uint64_t count[kWorkers * kInputs] = {};
    };

    Mayhem() : InGroup(64 * kMiB)
    {
        for (const uint32_t destination : {first.queue, lossy, last.queue})
            must(self.bind(fanned, destination));
        must(self.bind(single, last.queue));
    }

    ~Mayhem() override { munmap(lanes, sizeof(Lane) * kWorkers * kInputs); }

    void produce(const Member &member, int worker)
    {
        const int input = static_cast<int>(random() % kInputs);
        const int index = worker * kInputs + input;
        Lane &lane = lanes[index];
        const Label label{static_cast<uint64_t>(index), ++lane.attempted, lane.confirmed};
        hdc_buffer buffer = member.patterned(1 + random() % 40, label.number);
        must(hdc_buffer_set_user_data(member, buffer.handle, 0, &label, sizeof label));
        if (random() % 4 == 0)
            must(hdc_chain_append(member, buffer.handle, member.patterned(8, label.number).handle));
        if (const hdc_handle original = buffer.handle; random() % 4 == 0)
            must(hdc_buffer_share(member, original, &buffer) ?: hdc_buffer_free(member, original));
        const uint32_t inputs[] = {direct.queue, fanned, single};
        if (hdc_enqueue(member, inputs[input], buffer.handle, 0) == 0)
            lane.confirmed = label.number;
        else
            must(hdc_buffer_free(member, buffer.handle));
    }

    // Checks the message and frees it.
    static Label inspect(const Member &member, const hdc_buffer &buffer)
    {
        Label label{};
        must(hdc_buffer_get_user_data(member, buffer.handle, 0, &label, sizeof label));
        hdc_buffer link;
        for (uint32_t i = 0; hdc_chain_get(member, buffer.handle, i, &link) == 0; i++)
            if (!has_pattern(bytes_of(link), label.number))
                throw std::runtime_error("a message is torn");
        must(hdc_buffer_free(member, buffer.handle));
        return label;
    }

    void administer(const Member &member)
    {
        const uint32_t scratch = member.create(2, HDC_QUEUE_OVERWRITE);
        must(hdc_queue_grant(member, scratch, getppid(), HDC_RIGHT_MANAGE));
        must(member.bind(random() % 2 ? fanned : single, scratch));
        must(member.put(scratch, 1));
        must(hdc_buffer_free(member, member.alloc(1 + random() % (100 * kKiB)).handle));
        hdc_group_trim(member);
        must(member.unbind(fanned, scratch) ?: member.unbind(single, scratch));
        must(hdc_queue_destroy(member, scratch));
    }

    // A failure exits at once, before the signal can hide it.
    Child start_worker(int worker, int signal, bool may_administer)
    {
        const uint64_t worker_seed = random();
        return spawn([=, this] {
            try {
                work(worker, signal, may_administer, worker_seed);
            } catch (const std::exception &error) {
                dprintf(STDERR_FILENO, "a worker failed: %s\n", error.what());
                _exit(1);
            }
        });
    }

    void work(int worker, int signal, bool may_administer, uint64_t worker_seed)
    {
        random.seed(worker_seed);
        const auto delay = static_cast<int64_t>(random() % (in_vm() ? 20 * kMs : kMs / 2));
        const bool while_joining = may_administer && random() % 8 == 0;
        const bool administers = may_administer && random() % 4 == 0;
        if (while_joining)
            signal_self_after(signal, delay);
        for (bool first_life = true;; first_life = false) {
            const Member member(name);
            member.attach({direct.queue, fanned, single, lossy, churn});
            for (int step = 0; !administers || step < 100; step++) {
                if (step == 30 && first_life && !while_joining)
                    signal_self_after(signal, delay);
                produce(member, worker);
                hdc_buffer buffer;
                if (hdc_dequeue(member, lossy, 0, &buffer) == 0 &&
                    hdc_enqueue(member, churn, buffer.handle, 0) < 0)
                    throw std::runtime_error("an overwriting queue was full");
                if (step % 2 && hdc_dequeue(member, churn, 0, &buffer) == 0)
                    inspect(member, buffer);
                if (administers && step % 8 == 0)
                    administer(member);
            }
        }
    }

    // Says whether there was anything.
    bool consume()
    {
        bool any = false;
        hdc_buffer buffer;
        for (Output *output : {&direct, &first, &last}) {
            for (int i = 0; i < 500 && hdc_dequeue(self, output->queue, 0, &buffer) == 0; i++) {
                const Label label = inspect(self, buffer);
                const uint64_t before = std::exchange(output->last[label.lane], label.number);
                EXPECT_GT(label.number, before) << "repeated or out of order";
                EXPECT_GE(before, label.confirmed_before) << "lost";
                output->count[label.lane]++;
                any = true;
            }
        }
        return any;
    }

    void drain()
    {
        for (hdc_buffer buffer; consume() || self.info(lossy).backlog > 0;)
            while (hdc_dequeue(self, lossy, 0, &buffer) == 0)
                inspect(self, buffer);
    }

    void remove_scratch_queues() const
    {
        std::vector<hdc_queue_info> queues(self.info().queues);
        hdc_group_queues(self, queues.data(), queues.size());
        for (const hdc_queue_info &queue : std::span(queues).subspan(7)) {
            self.attach({queue.id});
            must(self.unbind(fanned, queue.id) ?: self.unbind(single, queue.id));
            must(hdc_queue_destroy(self, queue.id));
        }
    }

    void settle_accounts()
    {
        ASSERT_TRUE(self.becomes_alone());
        remove_scratch_queues();
        ASSERT_TRUE(eventually([&] {
            drain();
            for (hdc_buffer buffer; hdc_dequeue(self, churn, 0, &buffer) == 0;)
                inspect(self, buffer);
            return self.info().buffers == 0;
        }));
        for (int lane = 0; lane < kWorkers * kInputs; lane += kInputs) {
            EXPECT_GE(direct.last[lane], lanes[lane].confirmed);
            EXPECT_GE(first.last[lane + 1], lanes[lane + 1].confirmed);
            EXPECT_EQ(first.count[lane + 1], last.count[lane + 1]);
            EXPECT_GE(last.last[lane + 2], lanes[lane + 2].confirmed);
        }
    }

    std::mt19937_64 random{seed()};
    Lane *lanes =
        static_cast<Lane *>(mmap(nullptr, sizeof(Lane) * kWorkers * kInputs, PROT_READ | PROT_WRITE,
                                 MAP_SHARED | MAP_ANONYMOUS, -1, 0));
    Output direct{self.create(300)};
    Output first{self.create(400)};
    const uint32_t lossy = self.create(3);
    Output last{self.create(300)};
    const uint32_t fanned = self.create(16);
    const uint32_t single = self.create(16);
    const uint32_t churn = self.create(2, HDC_QUEUE_OVERWRITE);
};

TEST_F(Mayhem, KillsAtAnyInstructionLoseAndLeakNothing)
{
    for (size_t round = 0; round < scaled(500) && !HasFailure(); round++) {
        const Child one = start_worker(0, SIGKILL, true);
        const Child two = start_worker(1, SIGKILL, true);
        while (!has_changed(one, WEXITED | WNOHANG) || !has_changed(two, WEXITED | WNOHANG))
            if (!consume())
                usleep(50);
        if (round % 16 == 0)
            settle_accounts();
    }
    settle_accounts();
    EXPECT_GT(last.count[1], 0U);
}

TEST_F(Mayhem, AStopAtAnyInstructionHoldsUpNobodyAndLosesNothing)
{
    const uint32_t own = self.create(1);
    for (size_t round = 0; round < scaled(40) && !HasFailure(); round++) {
        const Child worker = start_worker(0, SIGSTOP, false);
        while (!has_changed(worker, WSTOPPED | WEXITED | WNOHANG))
            consume();
        drain();
        EXPECT_EQ(self.take(direct.queue, kMs / 10), -ETIMEDOUT);
        EXPECT_EQ(self.put(direct.queue, 7), 0);
        EXPECT_EQ(self.take(direct.queue), 7);
        EXPECT_EQ(Member(name).take(own), -ENOTCONN);

        const uint64_t before = direct.count[0];
        kill(worker.pid(), SIGCONT);
        EXPECT_TRUE(eventually([&] { return consume() && direct.count[0] > before + 1; }));
    }
    settle_accounts();
}

TEST_F(Deaths, AStoppedMemberKeepsWhatItHolds)
{
    const uint32_t queue = self.create(1);
    Child stopped = spawn([&] {
        const Member member(name);
        member.attach({queue});
        const hdc_buffer loan = member.patterned(kMiB, 1);
        raise(SIGSTOP);
        must(hdc_enqueue(member, queue, loan.handle, 0));
    });
    ASSERT_TRUE(eventually([&] { return has_changed(stopped, WSTOPPED | WNOHANG); }));
    EXPECT_EQ(self.take(queue, 100 * kMs), -ETIMEDOUT);
    hdc_group_trim(self);
    EXPECT_EQ(self.info().members, 2U);
    kill(stopped.pid(), SIGCONT);
    hdc_buffer buffer;
    must(hdc_dequeue(self, queue, kPatience, &buffer));
    EXPECT_TRUE(has_pattern(bytes_of(buffer), 1));
    must(hdc_buffer_free(self, buffer.handle));
    stopped.join();
}

// The producer may die between a push and the wake-up that follows.
TEST_F(Deaths, ASleeperDoesNotDependOnTheDeadToWakeIt)
{
    const uint32_t source = self.create(4);
    const uint32_t queue = self.create(1);
    must(self.bind(source, queue));
    const Member sleeper(name, 0, HDC_WAIT_SLEEP);
    sleeper.attach({queue});
    std::mt19937_64 random(seed());
    Blocked consumer([&] {
        int64_t code;
        while ((code = sleeper.take(queue, HDC_FOREVER)) >= 0) {
        }
        return code;
    });
    for (size_t round = 0; round < scaled(100); round++) {
        const auto delay = static_cast<int64_t>(random() % (in_vm() ? 10 * kMs : kMs / 2));
        const Child producer = spawn([&] {
            const Member member(name);
            member.attach({source, queue});
            signal_self_after(SIGKILL, delay);
            for (;;)
                member.put(round % 2 ? source : queue, 1);
        });
        EXPECT_TRUE(eventually([&] {
            return has_changed(producer, WEXITED | WNOHANG) &&
                   self.info(source).backlog + self.info(queue).backlog == 0;
        }));
    }
    hdc_group_shutdown(sleeper);
    EXPECT_EQ(consumer.result(), -ESHUTDOWN);
}

// A consumer that dies or stops just after taking a message leaves the queue looking full.
TEST_F(Deaths, AProducerDoesNotDependOnAConsumerThatHasGone)
{
    const uint32_t queue = self.create(1);
    std::mt19937_64 random(seed());
    for (size_t round = 0; round < scaled(150); round++) {
        const auto delay = static_cast<int64_t>(random() % (in_vm() ? 10 * kMs : kMs / 5));
        const Child gone = spawn([&] {
            const Member member(name);
            member.attach({queue});
            signal_self_after(round % 2 ? SIGKILL : SIGSTOP, delay);
            for (;; member.take(queue))
                member.put(queue, 1);
        });
        ASSERT_TRUE(eventually([&] { return has_changed(gone, WSTOPPED | WEXITED | WNOHANG); }));
        if (self.put(queue, 2) == -EAGAIN)
            ASSERT_EQ(self.drain(queue), std::vector<int64_t>{1});
        else
            ASSERT_EQ(self.take(queue), 2);
    }
}

TEST_F(Deaths, MoreCrashesThanAnyTableHoldsLeaveNothing)
{
    uint32_t queue;
    must(hdc_queue_create(self, nullptr, nullptr, &queue));
    const Baton stolen;
    for (int life = 0; life < (in_vm() ? 20 : 300); life++) {
        Child victim = spawn([&] {
            const Member member(name);
            member.attach({queue});
            hdc_buffer reference;
            must(hdc_buffer_share(member, member.alloc(1000).handle, &reference));
            must(hdc_queue_fd(member, queue, HDC_READY_RECV));
            stolen.pass(reference.handle);
            pause();
        });
        must(hdc_queue_grant(self, queue, victim.pid(), HDC_RIGHT_DEQUEUE));
        const hdc_handle handle = stolen.take();
        victim.kill();
        EXPECT_EQ(hdc_buffer_free(self, handle), -ESTALE);
    }
}

TEST_F(Deaths, ACrowdKilledAtOnceIsAllReaped)
{
    const size_t crowd = std::clamp<size_t>(scaled(64), 16, HDC_MAX_MEMBERS - 1);
    const uint32_t queue = self.create(16);
    const Baton joined;
    std::list<Child> members;
    while (members.size() < crowd) {
        members.push_back(spawn([&] {
            const Member member(name, 0, HDC_WAIT_SLEEP);
            member.attach({queue});
            hdc_buffer buffer = member.alloc(100);
            joined.pass();
            for (hdc_buffer other;; usleep(20'000)) {
                must(hdc_buffer_share(member, buffer.handle, &other));
                must(hdc_enqueue(member, queue, other.handle, HDC_FOREVER));
                must(hdc_dequeue(member, queue, HDC_FOREVER, &other));
                must(hdc_buffer_free(member, other.handle));
            }
        }));
        joined.take();
    }
    EXPECT_EQ(self.info().members, crowd + 1);
    hdc_group *one_more = nullptr;
    EXPECT_EQ(hdc_group_join(name.c_str(), nullptr, kPatience, &one_more),
              crowd + 1 == HDC_MAX_MEMBERS ? -EUSERS : 0);
    hdc_group_leave(one_more);
    for (const Child &member : members)
        kill(member.pid(), SIGKILL);
}

} // namespace
} // namespace hdc::test
