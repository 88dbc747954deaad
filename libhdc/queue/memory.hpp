// SPDX-License-Identifier: GPL-2.0 OR MIT
#pragma once

#include "queue/layout.hpp"

#include <sys/random.h>

namespace hdc::queue {

// A view of a group's segment: the root, a record and a ring for each queue id, and then the pool.
// Each part is committed before it is first written.
class Memory : public pool::Memory {
public:
    static const Segment::Format kFormat;

    explicit Memory(const Segment &segment)
        : pool::Memory(root_at(segment.mapping.data()).pool, segment.mapping.data() + kPoolAt,
                       segment.capacity),
          start_(segment.mapping.data()), file_(segment.file)
    {
    }

    const Fd &file() const { return file_; }
    Root &root() const { return root_at(start_); }
    QueueRecord &record(QueueId id) const { return at<QueueRecord>(kRecordsAt)[id]; }
    Slot *ring(QueueId id) const { return at<Slot>(kRingsAt + id * kRingSize); }

    Result<FileLock> lock_control() const
    {
        Deadline deadline(FileLock::kTimeout);
        return FileLock::take(file_, FileLock::control, deadline);
    }

    // Calls `visit(id, config)` for each id whose record is committed.
    template <class Visit>
    void for_each_record(Visit visit) const
    {
        for (QueueId id = 0; id < HDC_MAX_QUEUES; id++)
            if (const QueueConfig config = root().configs[id];
                config.phase() != QueueConfig::never_used)
                visit(id, config);
    }

    static constexpr size_t kRingSize = HDC_MAX_QUEUE_DEPTH * sizeof(Slot);

private:
    static constexpr size_t kRecordsAt = round_up(sizeof(Root), kLargestPage);
    static constexpr size_t kRingsAt =
        kRecordsAt + round_up(HDC_MAX_QUEUES * sizeof(QueueRecord), kLargestPage);
    static constexpr size_t kPoolAt = kRingsAt + HDC_MAX_QUEUES * kRingSize;

    static Root &root_at(std::byte *start) { return *reinterpret_cast<Root *>(start); }

    template <class T>
    T *at(size_t offset) const
    {
        return reinterpret_cast<T *>(start_ + offset);
    }

    std::byte *const start_;
    const Fd &file_;
};

inline constexpr Segment::Format Memory::kFormat{
    .memfd_name = "hdc-group",
    .magic = 0x67636468,
    .version = kLayoutVersion,
    .max_capacity = HDC_MAX_POOL_SIZE / pool::kChunkSize,
    .size = [](uint32_t chunk_count) { return kPoolAt + size(chunk_count); },
    .initialize = [](std::byte *start) -> Result<> {
        HDC_TRY(commit(start, sizeof(Root)));
        uint32_t &generation = root_at(start).pool.first_generation;
        const NoCancel no_cancel;
        // It is no secret, and this flag never waits for entropy early in a boot.
        if (getrandom(&generation, sizeof generation, GRND_INSECURE) < 0)
            return fail_system("draw a random number");
        return {};
    },
    .table = [](std::byte *start) -> membership::MemberTable {
        return {root_at(start).last_serial, root_at(start).ended, root_at(start).members};
    }};

} // namespace hdc::queue
