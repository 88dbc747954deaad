// SPDX-License-Identifier: GPL-2.0 OR MIT
// The Ascend queue calls beside the plain C calls, on queues of the same group.
#include "bench/buffer_calls.hpp"
#include "bench/workloads.hpp"

#include <hdc/ascend/acl/acl_tdt_queue.h>
#include <hdc/queue.h>
#include <unistd.h>

namespace bench {
namespace {

constexpr const char *kAscend = "Ascend";
constexpr const char *kAscendCopying = "Ascend by copy";
constexpr const char *kHdcCopying = "libhdc by copy";
constexpr size_t kSize = 32;

[[gnu::always_inline]] inline void check_acl(aclError code)
{
    if (code != ACL_SUCCESS) [[unlikely]]
        die("an Ascend queue call failed");
}

// Each process makes the queue that it reads, and lets the other write to it.
struct Queues {
    explicit Queues(const Meeting &meeting)
    {
        const uint32_t depth = HDC_DEFAULT_QUEUE_DEPTH + 1;
        acltdtQueueAttr *attr = acltdtCreateQueueAttr();
        check_acl(acltdtSetQueueAttr(attr, ACL_TDT_QUEUE_DEPTH_UINT32, sizeof depth, &depth));
        check_acl(acltdtCreateQueue(attr, &in));
        check_acl(acltdtDestroyQueueAttr(attr));

        auto *readers = static_cast<std::pair<pid_t, uint32_t> *>(meeting.shared);
        readers[meeting.leader] = {getpid(), in};
        meeting.barrier();
        const auto [other, its_queue] = readers[!meeting.leader];
        uint32_t rights;
        check_acl(acltdtGrantQueue(in, other, ACL_TDT_QUEUE_PERMISSION_ENQUEUE, 0));
        check_acl(acltdtAttachQueue(out = its_queue, -1, &rights));
        check(hdc_group_join_once("ascend.queues", HDC_FOREVER, &group));
    }

    uint32_t in = 0;
    uint32_t out = 0;
    hdc_group *group = nullptr;
};

struct AscendBuffers : Queues {
    using Queues::Queues;

    template <class Fill>
    void send(size_t size, Fill fill) const
    {
        acltdtBuf buf;
        void *data;
        check_acl(acltdtAllocBuf(size, ACL_TDT_NORMAL_MEM, &buf));
        check_acl(acltdtGetBufData(buf, &data, &size));
        fill(data);
        check_acl(acltdtEnqueue(out, buf, -1));
    }

    template <class Read>
    void recv(Read read) const
    {
        acltdtBuf buf;
        void *data;
        size_t size;
        check_acl(acltdtDequeue(in, &buf, -1));
        check_acl(acltdtGetBufData(buf, &data, &size));
        read(data);
        check_acl(acltdtFreeBuf(buf));
    }
};

struct AscendCopies : Queues {
    using Queues::Queues;

    void send(const void *data, size_t size) const
    {
        check_acl(acltdtEnqueueData(out, data, size, nullptr, 0, -1, 0));
    }

    void recv(void *buffer, size_t size) const
    {
        check_acl(acltdtDequeueData(in, buffer, size, &size, nullptr, 0, -1));
    }
};

Case queues(const char *name, Work work)
{
    return {name,
            work,
            kSize,
            {in_place<BufferCalls<Queues>>(kHdc, work, kSize),
             in_place<AscendBuffers>(kAscend, work, kSize),
             copying<CopyingCalls<Queues>>(kHdcCopying, work, kSize),
             copying<AscendCopies>(kAscendCopying, work, kSize)},
            {at_most(kAscend, 1.25, kHdc), at_most(kAscendCopying, 1.25, kHdcCopying)}};
}

const Cases cases([] {
    return std::vector<Case>{queues("Ascend queue stream 32 B", Work::stream),
                             queues("Ascend queue ping-pong 32 B", Work::latency)};
});

} // namespace
} // namespace bench
