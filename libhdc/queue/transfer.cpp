// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "queue/transfer.hpp"

namespace hdc::queue {

template <class Stopwatch>
Result<> Transfer::push_or_wait(QueueId id, hdc_handle buffer, int64_t timeout_ns,
                                Stopwatch &stopwatch)
{
    QueueConfig config;
    HDC_TRY(attachments_.check_access(id, HDC_RIGHT_ENQUEUE, config));
    const Fifo fifo(memory_, id, config);
    const State held = held_by(self_, buffer);
    Deadline deadline(timeout_ns);
    for (bool first = true;; first = false) {
        HDC_TRY(buffers_.check_head(buffer));
        if (router_.bypass(fifo, index_of(buffer), held)) {
            stopwatch.lap(stopwatch.post);
            return {};
        }
        const Fifo::Push outcome = drop_policy_.push(fifo, index_of(buffer), held);
        stopwatch.lap(stopwatch.post);
        if (outcome == Fifo::Push::done) [[likely]]
            break;
        if (outcome == Fifo::Push::unmapped)
            return Failure(Error{ENOMEM});
        if (first)
            fifo.record().times_full++;
        HDC_TRY(wait(id, config, Side::room, deadline));
        stopwatch.lap(stopwatch.room);
    }
    announce_message(fifo);
    stopwatch.lap(stopwatch.ring);
    return {};
}

[[gnu::flatten]] Result<> Transfer::enqueue(QueueId id, hdc_handle buffer, int64_t timeout_ns)
{
    return trace::with_stopwatch<HDC_OP_ENQUEUE>([&](auto &stopwatch) -> Result<> {
        const bool measured = stopwatch.kRunning && buffers_.holds(buffer);
        const uint64_t length = measured ? buffers_.chain_length(index_of(buffer)) : 0;
        HDC_TRY(push_or_wait(id, buffer, timeout_ns, stopwatch));
        stopwatch.report({id, memory_.record(id).name, length});
        return {};
    });
}

[[gnu::flatten]] Result<> Transfer::enqueue_copy(QueueId id, std::span<const std::byte> data,
                                                 std::span<const std::byte> user_data,
                                                 int64_t timeout_ns)
{
    return trace::with_stopwatch<HDC_OP_ENQUEUE>([&](auto &stopwatch) -> Result<> {
        HDC_TRY(pool::Buffers::check_user_range(0, user_data.size()));
        hdc_buffer buffer;
        HDC_TRY(buffers_.allocate(data.size(), buffer));
        std::ranges::copy(data, static_cast<std::byte *>(buffer.data));
        if (!user_data.empty())
            buffers_.write_user_data(index_of(buffer.handle), 0, user_data);
        stopwatch.lap(stopwatch.copy);
        bool queued = false;
        const ScopeExit even_if_cancelled([&] {
            if (!queued)
                buffers_.free(index_of(buffer.handle));
        });
        HDC_TRY(push_or_wait(id, buffer.handle, timeout_ns, stopwatch));
        queued = true;
        stopwatch.report({id, memory_.record(id).name, data.size()});
        return {};
    });
}

// Offers `use` the oldest message until it gives true.
template <class Stopwatch, class Use>
Result<> Transfer::with_front(QueueId id, int64_t timeout_ns, Stopwatch &stopwatch, Use use)
{
    QueueConfig config;
    HDC_TRY(attachments_.check_access(id, HDC_RIGHT_DEQUEUE, config));
    const Fifo fifo(memory_, id, config);
    Attachment::End &end = attachments_[id].end(Side::message);
    for (Deadline deadline(timeout_ns);;) {
        end.prefetched = fifo.prefetch(end.prefetched);
        bool dropped = false;
        const Fifo::Front front = drop_policy_.front(fifo, dropped);
        if (dropped) [[unlikely]]
            announce_room(fifo);
        if (!front) [[unlikely]] {
            if (front.unmapped)
                return Failure(Error{ENOMEM});
            HDC_TRY(wait(id, config, Side::message, deadline));
            stopwatch.lap(stopwatch.idle);
            continue;
        }
        end.taken_since_wait = end.taken_since_wait + 1;
        if (use(fifo, front)) [[likely]]
            return {};
    }
}

[[gnu::flatten]] Result<> Transfer::dequeue(QueueId id, int64_t timeout_ns, hdc_buffer &out)
{
    return trace::with_stopwatch<HDC_OP_DEQUEUE>([&](auto &stopwatch) {
        return with_front(
            id, timeout_ns, stopwatch, [&](const Fifo &fifo, const Fifo::Front &front) {
                if (!fifo.take(front, self_))
                    return false;
                out = buffers_.describe(front.index);
                stopwatch.lap(stopwatch.take);
                announce_room(fifo);
                stopwatch.lap(stopwatch.ring);
                if (stopwatch.kRunning)
                    stopwatch.report({id, fifo.record().name, buffers_.chain_length(front.index)});
                return true;
            });
    });
}

[[gnu::flatten]] Result<> Transfer::dequeue_copy(QueueId id, int64_t timeout_ns,
                                                 hdc_message &message)
{
    HDC_TRY(pool::Buffers::check_user_range(0, message.user_size));
    HDC_TRY(trace::with_stopwatch<HDC_OP_DEQUEUE>([&](auto &stopwatch) {
        return with_front(id, timeout_ns, stopwatch,
                          [&](const Fifo &fifo, const Fifo::Front &front) {
                              const Header &header = memory_.header(front.index);
                              message.length = header.message_length;
                              // Read the length before checking the state again. Pairs with
                              // Fifo::take().
                              load_fence();
                              if (message.length > message.capacity)
                                  return header.state.load() == front.state;
                              if (!fifo.take(front, self_))
                                  return false;
                              stopwatch.lap(stopwatch.take);
                              announce_room(fifo);
                              stopwatch.lap(stopwatch.ring);
                              buffers_.copy_out(front.index, header.state, message);
                              buffers_.free(front.index);
                              stopwatch.lap(stopwatch.copy);
                              stopwatch.report({id, fifo.record().name, message.length});
                              return true;
                          });
    }));
    if (message.length > message.capacity)
        return fail(EMSGSIZE, "the message has %zu bytes, and the buffer %zu", message.length,
                    message.capacity);
    return {};
}

Result<> Transfer::peek(QueueId id, int64_t timeout_ns, hdc_message &message)
{
    HDC_TRY(pool::Buffers::check_user_range(0, message.user_size));
    trace::NoStopwatch<HDC_OP_DEQUEUE> untimed;
    return with_front(id, timeout_ns, untimed, [&](const Fifo &, const Fifo::Front &front) {
        message.length = memory_.header(front.index).message_length;
        race_detector::synchronize();
        const bool whole = buffers_.copy_out(front.index, front.state, message);
        race_detector::synchronize();
        return whole;
    });
}

} // namespace hdc::queue
