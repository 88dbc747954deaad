// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "queue/transfer.hpp"

#include <cinttypes>

namespace hdc::queue {

template <class Watch>
[[gnu::always_inline]] inline Result<> Transfer::post(const Fifo &fifo, hdc_handle buffer,
                                                      int64_t timeout_ns, Watch &watch)
{
    const State held = held_by(self_, buffer);
    Deadline deadline(timeout_ns);
    for (bool first = true;; first = false) {
        const BufferIndex head = HDC_TRY(buffers_.find_head(buffer));
        if (router_.bypass(fifo, head, held)) {
            watch.lap(watch.post);
            return {};
        }
        const Fifo::Push outcome = courier_.put(fifo, head, held);
        watch.lap(watch.post);
        if (outcome == Fifo::Push::done) [[likely]]
            break;
        if (first)
            fifo.record().times_full++;
        HDC_TRY(wait(fifo.id(), fifo.config(), Side::room, deadline));
        watch.lap(watch.room);
    }
    fifo.notify(Side::message, self_);
    router_.after_enqueue(fifo);
    watch.lap(watch.ring);
    return {};
}

[[gnu::flatten]] Result<> Transfer::enqueue(QueueId id, hdc_handle buffer, int64_t timeout_ns)
{
    return trace::with_stopwatch<HDC_OP_ENQUEUE>([&](auto &watch) -> Result<> {
        const Fifo fifo = HDC_TRY(ports_.open(id, HDC_RIGHT_ENQUEUE));
        const uint64_t length =
            watch.kRunning ? buffers_.chain_length(HDC_TRY(buffers_.find_head(buffer))) : 0;
        HDC_TRY(post(fifo, buffer, timeout_ns, watch));
        watch.report({id, fifo.record().name, length});
        return {};
    });
}

[[gnu::flatten]] Result<> Transfer::enqueue_copy(QueueId id, std::span<const std::byte> data,
                                                 std::span<const std::byte> user_data,
                                                 int64_t timeout_ns)
{
    return trace::with_stopwatch<HDC_OP_ENQUEUE>([&](auto &watch) -> Result<> {
        HDC_TRY(Buffers::check_user_range(0, user_data.size()));
        const Fifo fifo = HDC_TRY(ports_.open(id, HDC_RIGHT_ENQUEUE));
        const hdc_buffer buffer = HDC_TRY(buffers_.allocate(data.size()));
        std::ranges::copy(data, static_cast<std::byte *>(buffer.data));
        if (!user_data.empty())
            buffers_.write_user_data(index_of(buffer.handle), 0, user_data);
        watch.lap(watch.copy);
        const Result<> posted = post(fifo, buffer.handle, timeout_ns, watch);
        if (posted)
            watch.report({id, fifo.record().name, data.size()});
        else
            buffers_.free(index_of(buffer.handle));
        return posted;
    });
}

// Offers `use` the oldest message until it gives true or fails.
template <class Watch, class Use>
[[gnu::always_inline]] inline Result<> Transfer::with_front(const Fifo &fifo, int64_t timeout_ns,
                                                            Watch &watch, Use use)
{
    Relaxed<uint64_t> &fetched = ports_[fifo.id()].end(Side::message).fetched;
    for (Deadline deadline(timeout_ns);;) {
        fetched = fifo.fetch_ahead(fetched);
        bool dropped = false;
        const auto front = courier_.next(fifo, dropped);
        if (dropped) [[unlikely]]
            announce_room(fifo);
        if (!front) {
            HDC_TRY(wait(fifo.id(), fifo.config(), Side::message, deadline));
            watch.lap(watch.idle);
        } else if (HDC_TRY(use(*front))) [[likely]] {
            return {};
        }
    }
}

[[gnu::always_inline]] inline bool Transfer::take(const Fifo &fifo, const Fifo::Front &front)
{
    Relaxed<uint32_t> &streak = ports_[fifo.id()].end(Side::message).streak;
    streak = streak + 1;
    return fifo.take(front, self_);
}

[[gnu::always_inline]] inline void Transfer::announce_room(const Fifo &fifo)
{
    fifo.notify(Side::room, self_);
    router_.after_dequeue(fifo);
}

[[gnu::flatten]] Result<> Transfer::dequeue(QueueId id, int64_t timeout_ns, hdc_buffer &out)
{
    return trace::with_stopwatch<HDC_OP_DEQUEUE>([&](auto &watch) -> Result<> {
        const Fifo fifo = HDC_TRY(ports_.open(id, HDC_RIGHT_DEQUEUE));
        return with_front(fifo, timeout_ns, watch, [&](const Fifo::Front &front) -> Result<bool> {
            if (!take(fifo, front))
                return false;
            out = buffers_.describe(front.index);
            watch.lap(watch.take);
            announce_room(fifo);
            watch.lap(watch.ring);
            watch.report({id, fifo.record().name, memory_.header(front.index).message_length});
            return true;
        });
    });
}

[[gnu::flatten]] Result<> Transfer::dequeue_copy(QueueId id, int64_t timeout_ns,
                                                 hdc_message &message)
{
    return trace::with_stopwatch<HDC_OP_DEQUEUE>([&](auto &watch) -> Result<> {
        HDC_TRY(Buffers::check_user_range(0, message.user_size));
        const Fifo fifo = HDC_TRY(ports_.open(id, HDC_RIGHT_DEQUEUE));
        return with_front(fifo, timeout_ns, watch, [&](const Fifo::Front &front) -> Result<bool> {
            const Header &header = memory_.header(front.index);
            const uint64_t length = header.message_length;
            std::atomic_thread_fence(std::memory_order_acquire);
            if (length > message.capacity && header.state.load() == front.state) {
                message.length = length;
                return fail(EMSGSIZE, "the message has %" PRIu64 " bytes, and the buffer %zu",
                            length, message.capacity);
            }
            if (!take(fifo, front))
                return false;
            watch.lap(watch.take);
            announce_room(fifo);
            watch.lap(watch.ring);
            message.length = length;
            buffers_.copy_out(front.index, header.state, message);
            buffers_.free(front.index);
            watch.lap(watch.copy);
            watch.report({id, fifo.record().name, length});
            return true;
        });
    });
}

Result<> Transfer::peek(QueueId id, int64_t timeout_ns, hdc_message &message)
{
    HDC_TRY(Buffers::check_user_range(0, message.user_size));
    const Fifo fifo = HDC_TRY(ports_.open(id, HDC_RIGHT_DEQUEUE));
    trace::NoStopwatch<HDC_OP_DEQUEUE> untimed;
    return with_front(fifo, timeout_ns, untimed, [&](const Fifo::Front &front) -> Result<bool> {
        message.length = memory_.header(front.index).message_length;
        return buffers_.copy_out(front.index, front.state, message);
    });
}

} // namespace hdc::queue
