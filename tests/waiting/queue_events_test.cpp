// SPDX-License-Identifier: GPL-2.0 OR MIT
// A buffer queue in a completion queue.
#include "waiting/fixture.hpp"

namespace hdc::test {
namespace {

constexpr unsigned kBoth = HDC_READY_RECV | HDC_READY_SEND;

class QueueInCq : public InGroup {
protected:
    int add(unsigned wanted, uint64_t cookie = 1) const
    {
        return hdc_cq_add_queue(cq, self, queue, wanted, cookie);
    }

    // Repeats `attempt` after each completion until it gives something other than EAGAIN.
    int64_t retry(uint32_t event, const std::function<int64_t()> &attempt) const
    {
        int64_t result;
        while ((result = attempt()) == -EAGAIN)
            EXPECT_TRUE(reports(cq, 1, event));
        return result;
    }

    const uint32_t queue = self.create(2);
    OwnedCq cq = open_cq();
};

TEST_F(QueueInCq, RepeatsDataWhileThereIsAMessage)
{
    must(self.put(queue, 1));
    must(add(HDC_READY_RECV));
    for (int i = 0; i < 3; i++)
        EXPECT_TRUE(reports(cq, 1, HDC_CQ_DATA));
    EXPECT_EQ(self.take(queue), 1);
    EXPECT_TRUE(is_quiet(cq));
    must(self.put(queue, 2));
    EXPECT_TRUE(readable(hdc_cq_fd(cq), kPatience));
    EXPECT_TRUE(reports(cq, 1, HDC_CQ_DATA));
}

TEST_F(QueueInCq, ReportsRoomOnceAfterAnEnqueueOfThisMemberFoundNone)
{
    must(add(HDC_READY_SEND));
    EXPECT_TRUE(is_quiet(cq));
    must(self.put(queue, 0));
    for (const int64_t timeout : {int64_t{0}, kBrief}) {
        must(self.put(queue, 0));
        EXPECT_EQ(self.put(queue, 0, timeout), timeout ? -ETIMEDOUT : -EAGAIN);
        EXPECT_TRUE(is_quiet(cq));
        must(self.take(queue));
        EXPECT_TRUE(reports(cq, 1, HDC_CQ_ROOM));
        EXPECT_TRUE(is_quiet(cq));
    }

    const Member other(name);
    other.attach({queue});
    must(other.put(queue, 0));
    EXPECT_EQ(other.put(queue, 0), -EAGAIN);
    must(other.take(queue));
    EXPECT_TRUE(is_quiet(cq));
}

TEST_F(QueueInCq, ReportsOnlyWhatIsWanted)
{
    for (const unsigned wanted : {unsigned{HDC_READY_RECV}, kBoth}) {
        must(add(wanted));
        while (self.put(queue, 0) == 0) {
        }
        must(self.take(queue));
        if (wanted == kBoth)
            EXPECT_TRUE(eventually([&] { return next(cq).events & HDC_CQ_ROOM; }));
        EXPECT_TRUE(reports(cq, 1, HDC_CQ_DATA));
        must(hdc_cq_remove_queue(cq, self, queue));
    }
}

TEST_F(QueueInCq, ReportsOnceThatAnotherProcessHasDestroyedIt)
{
    must(add(kBoth));
    EXPECT_TRUE(is_quiet(cq));
    Child destroyer = spawn([&] {
        const Member other(name);
        other.attach({queue});
        must(hdc_queue_destroy(other, queue));
    });
    EXPECT_TRUE(reports(cq, 1, HDC_CQ_ENDED, -ENOENT));
    EXPECT_TRUE(is_quiet(cq));
    destroyer.join();
}

TEST_F(QueueInCq, LeavesWhenThisMemberDestroysIt)
{
    must(add(kBoth));
    must(hdc_queue_destroy(self, queue));
    EXPECT_TRUE(is_quiet(cq));
    EXPECT_EQ(hdc_cq_remove_queue(cq, self, queue), -ENOENT);
}

TEST_F(QueueInCq, MakesWayForANewQueueWithTheIdOfADestroyedOne)
{
    must(add(kBoth));
    const Member other(name);
    other.attach({queue});
    uint32_t id = queue;
    do {
        must(hdc_queue_destroy(other, id));
        id = other.create(2);
    } while (id != queue);
    self.attach({queue});
    must(add(HDC_READY_RECV, 2));
    must(other.put(queue, 0));
    EXPECT_TRUE(reports(cq, 2, HDC_CQ_DATA));
}

TEST_F(QueueInCq, ReportsAShutdownOnceToAnotherThread)
{
    const Member other(name);
    other.attach({queue});
    must(hdc_cq_add_queue(cq, other, queue, kBoth, 1));
    hdc_completion one{};
    Task polling([&] { hdc_cq_poll(cq, &one, 1, HDC_FOREVER); });
    EXPECT_TRUE(eventually([&] { return asleep(polling.id()); }));
    hdc_group_shutdown(other);
    polling.join();
    EXPECT_EQ(one.events, HDC_CQ_ENDED);
    EXPECT_EQ(one.status, -ESHUTDOWN);
    EXPECT_TRUE(is_quiet(cq));
}

TEST_F(QueueInCq, NeedsValidBitsAndAnAttachedQueue)
{
    EXPECT_EQ(add(0), -EINVAL);
    EXPECT_EQ(add(HDC_READY_RECV | 4), -EINVAL);
    EXPECT_EQ(hdc_cq_add_queue(cq, nullptr, queue, kBoth, 1), -EINVAL);
    EXPECT_EQ(hdc_cq_add_queue(cq, self, HDC_MAX_QUEUES, kBoth, 1), -EINVAL);
    EXPECT_EQ(hdc_cq_add_queue(cq, self, queue + 1, kBoth, 1), -ENOENT);
    EXPECT_EQ(hdc_cq_add_queue(cq, Member(name), queue, kBoth, 1), -ENOTCONN);
    EXPECT_EQ(add(kBoth), 0);
}

TEST_F(QueueInCq, NeedsTheRightForEachWantedBit)
{
    const hdc_queue_options options{.everyone = HDC_RIGHT_ENQUEUE};
    uint32_t inbox;
    must(hdc_queue_create(self, nullptr, &options, &inbox));
    spawn([&] {
        const Member other(name);
        other.attach({inbox});
        const OwnedCq own = open_cq();
        EXPECT_EQ(hdc_cq_add_queue(own, other, inbox, HDC_READY_RECV, 1), -EPERM);
        EXPECT_EQ(hdc_cq_add_queue(own, other, inbox, kBoth, 1), -EPERM);
        EXPECT_EQ(hdc_cq_add_queue(own, other, inbox, HDC_READY_SEND, 1), 0);
    }).join();
}

TEST_F(QueueInCq, IsInOneCompletionQueueAtATime)
{
    const OwnedCq other = open_cq();
    EXPECT_EQ(hdc_cq_remove_queue(cq, self, queue), -ENOENT);
    must(add(HDC_READY_RECV));
    EXPECT_EQ(add(HDC_READY_RECV, 2), -EBUSY);
    EXPECT_EQ(hdc_cq_add_queue(other, self, queue, HDC_READY_RECV, 2), -EBUSY);
    EXPECT_EQ(hdc_cq_remove_queue(other, self, queue), -ENOENT);
    must(self.put(queue, 0));
    EXPECT_EQ(hdc_cq_remove_queue(cq, self, queue), 0);
    EXPECT_TRUE(is_quiet(cq));
    EXPECT_EQ(hdc_cq_add_queue(other, self, queue, HDC_READY_RECV, 2), 0);
    EXPECT_TRUE(reports(other, 2, HDC_CQ_DATA));
}

TEST_F(QueueInCq, IsTakenOutByADetachALeaveOrAClose)
{
    must(self.put(queue, 0));
    {
        const Member other(name);
        other.attach({queue});
        must(hdc_cq_add_queue(cq, other, queue, kBoth, 1));
        must(hdc_queue_detach(other, queue));
        EXPECT_TRUE(is_quiet(cq));
        other.attach({queue});
        EXPECT_EQ(hdc_cq_remove_queue(cq, other, queue), -ENOENT);
        must(hdc_cq_add_queue(cq, other, queue, kBoth, 2));
        EXPECT_TRUE(reports(cq, 2, HDC_CQ_DATA));
    }
    EXPECT_TRUE(is_quiet(cq));

    must(add(kBoth));
    cq = open_cq();
    must(add(kBoth, 3));
    EXPECT_TRUE(reports(cq, 3, HDC_CQ_DATA));
}

// The peer fills the queue and then waits, so one lost wake-up stops the run.
TEST_F(QueueInCq, LosesNoDataFromAnotherProcess)
{
    const auto count = static_cast<int64_t>(scaled(4000));
    must(add(HDC_READY_RECV));
    Child producer = spawn([&] {
        const Member other(name);
        other.attach({queue});
        RandomPauses pauses;
        for (int64_t number = 0; number < count; number++) {
            pauses.pause();
            must(other.put(queue, number, kPatience));
        }
    });
    for (int64_t number = 0; number < count; number++)
        ASSERT_EQ(retry(HDC_CQ_DATA, [&] { return self.take(queue); }), number);
    producer.join();
}

TEST_F(QueueInCq, LosesNoRoomFromAnotherProcess)
{
    const auto count = static_cast<int64_t>(scaled(4000));
    must(add(HDC_READY_SEND));
    Child consumer = spawn([&] {
        const Member other(name);
        other.attach({queue});
        RandomPauses pauses;
        for (int64_t number = 0; number < count; number++) {
            pauses.pause();
            ASSERT_EQ(other.take(queue, kPatience), number);
        }
    });
    for (int64_t number = 0; number < count; number++)
        ASSERT_EQ(retry(HDC_CQ_ROOM, [&] { return self.put(queue, number); }), 0);
    consumer.join();
}

TEST_F(QueueInCq, IsRefusedInAForkedChild)
{
    must(add(HDC_READY_RECV));
    spawn([&] {
        const Member own(name);
        own.attach({queue});
        EXPECT_EQ(hdc_cq_add_queue(cq, own, queue, kBoth, 2), -EBADF);
        EXPECT_EQ(hdc_cq_add_queue(open_cq(), self, queue, kBoth, 2), -EBADF);
        EXPECT_EQ(hdc_cq_remove_queue(cq, self, queue), -EBADF);
    }).join();
    must(self.put(queue, 0));
    EXPECT_TRUE(reports(cq, 1, HDC_CQ_DATA));
}

} // namespace
} // namespace hdc::test
