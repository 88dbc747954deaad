// SPDX-License-Identifier: GPL-2.0 OR MIT
#pragma once

#include "queue/file_lock.hpp"
#include "queue/layout.hpp"

namespace hdc::queue {

// A group's sparse memfd, mapped whole: the root, a record and a ring for each queue id, a table of
// chunks, the buffers' headers, and the pool. Each part is committed before it is first written.
class Memory {
public:
    static Result<Memory> create(uint64_t pool_size);
    static Result<Memory> adopt(Fd file, uint32_t chunk_count);
    Memory(Memory &&) = default;
    ~Memory() { FileLock::close(std::move(file_)); }

    const Fd &file() const { return file_; }
    uint32_t chunk_count() const { return chunk_count_; }

    Root &root() const { return *reinterpret_cast<Root *>(mapping_.data()); }
    QueueRecord &record(QueueId id) const { return at<QueueRecord>(kRecordsAt)[id]; }
    Slot *ring(QueueId id) const { return at<Slot>(kRingsAt + id * kRingSize); }
    Chunk &chunk(uint32_t number) const { return at<Chunk>(kChunksAt)[number]; }
    Header &header(BufferIndex index) const { return headers_[index]; }
    std::byte *pool() const { return pool_; }

    Result<FileLock> lock_control() const
    {
        Deadline deadline(FileLock::kPatience);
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

    // Both widen the range to whole pages.
    static Result<> commit(void *start, size_t size);
    static void give_back(void *start, size_t size);

    static constexpr size_t kRingSize = HDC_MAX_QUEUE_DEPTH * sizeof(Slot);

private:
    static constexpr size_t kRecordsAt = round_up(sizeof(Root), kLargestPage);
    static constexpr size_t kRingsAt =
        kRecordsAt + round_up(HDC_MAX_QUEUES * sizeof(QueueRecord), kLargestPage);
    static constexpr size_t kChunksAt = kRingsAt + HDC_MAX_QUEUES * kRingSize;

    Memory(Fd file, uint32_t chunk_count) : file_(std::move(file)), chunk_count_(chunk_count) {}

    size_t headers_at() const;
    size_t pool_at() const;
    size_t size() const { return pool_at() + chunk_count_ * kChunkSize; }
    Result<> map();

    template <class T>
    T *at(size_t offset) const
    {
        return reinterpret_cast<T *>(mapping_.data() + offset);
    }

    Fd file_;
    uint32_t chunk_count_;
    Mapping mapping_;
    Header *headers_ = nullptr;
    std::byte *pool_ = nullptr;
};

} // namespace hdc::queue
