// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "queue/transfer.hpp"

namespace hdc::queue {

template <class Watch>
Result<> Transfer::post(QueueId id, hdc_handle buffer, int64_t timeout_ns, Watch &watch)
{
    QueueConfig config;
    HDC_TRY(ports_.admit(id, HDC_RIGHT_ENQUEUE, config));
    const Fifo fifo(memory_, id, config);
    const State held = held_by(self_, buffer);
    Deadline deadline(timeout_ns);
    for (bool first = true;; first = false) {
        HDC_TRY(buffers_.check_head(buffer));
        if (router_.bypass(fifo, index_of(buffer), held)) {
            watch.lap(watch.post);
            return {};
        }
        const Fifo::Push outcome = courier_.put(fifo, index_of(buffer), held);
        watch.lap(watch.post);
        if (outcome == Fifo::Push::done) [[likely]]
            break;
        if (first)
            fifo.record().times_full++;
        HDC_TRY(wait(id, config, Side::room, deadline));
        watch.lap(watch.room);
    }
    announce_message(fifo);
    watch.lap(watch.ring);
    return {};
}

[[gnu::flatten]] Result<> Transfer::enqueue(QueueId id, hdc_handle buffer, int64_t timeout_ns)
{
    return trace::with_stopwatch<HDC_OP_ENQUEUE>([&](auto &watch) -> Result<> {
        const bool measured = watch.kRunning && buffers_.holds(buffer);
        const uint64_t length = measured ? buffers_.chain_length(index_of(buffer)) : 0;
        HDC_TRY(post(id, buffer, timeout_ns, watch));
        watch.report({id, memory_.record(id).name, length});
        return {};
    });
}

[[gnu::flatten]] Result<> Transfer::enqueue_copy(QueueId id, std::span<const std::byte> data,
                                                 std::span<const std::byte> user_data,
                                                 int64_t timeout_ns)
{
    return trace::with_stopwatch<HDC_OP_ENQUEUE>([&](auto &watch) -> Result<> {
        HDC_TRY(pool::Buffers::check_user_range(0, user_data.size()));
        hdc_buffer buffer;
        HDC_TRY(buffers_.allocate(data.size(), buffer));
        std::ranges::copy(data, static_cast<std::byte *>(buffer.data));
        if (!user_data.empty())
            buffers_.write_user_data(index_of(buffer.handle), 0, user_data);
        watch.lap(watch.copy);
        if (const Result<> posted = post(id, buffer.handle, timeout_ns, watch); !posted) {
            buffers_.free(index_of(buffer.handle));
            return Failure(posted.error());
        }
        watch.report({id, memory_.record(id).name, data.size()});
        return {};
    });
}

// Offers `use` the oldest message until it gives true.
template <class Watch, class Use>
Result<> Transfer::with_front(QueueId id, int64_t timeout_ns, Watch &watch, Use use)
{
    QueueConfig config;
    HDC_TRY(ports_.admit(id, HDC_RIGHT_DEQUEUE, config));
    const Fifo fifo(memory_, id, config);
    Port::End &end = ports_[id].end(Side::message);
    for (Deadline deadline(timeout_ns);;) {
        end.fetched = fifo.fetch_ahead(end.fetched);
        bool dropped = false;
        const Fifo::Front front = courier_.next(fifo, dropped);
        if (dropped) [[unlikely]]
            announce_room(fifo);
        if (!front) [[unlikely]] {
            HDC_TRY(wait(id, config, Side::message, deadline));
            watch.lap(watch.idle);
            continue;
        }
        end.streak = end.streak + 1;
        if (use(fifo, front)) [[likely]]
            return {};
    }
}

[[gnu::flatten]] Result<> Transfer::dequeue(QueueId id, int64_t timeout_ns, hdc_buffer &out)
{
    return trace::with_stopwatch<HDC_OP_DEQUEUE>([&](auto &watch) {
        return with_front(id, timeout_ns, watch, [&](const Fifo &fifo, const Fifo::Front &front) {
            if (!fifo.take(front, self_))
                return false;
            out = buffers_.describe(front.index);
            watch.lap(watch.take);
            announce_room(fifo);
            watch.lap(watch.ring);
            if (watch.kRunning)
                watch.report({id, fifo.record().name, buffers_.chain_length(front.index)});
            return true;
        });
    });
}

[[gnu::flatten]] Result<> Transfer::dequeue_copy(QueueId id, int64_t timeout_ns,
                                                 hdc_message &message)
{
    HDC_TRY(pool::Buffers::check_user_range(0, message.user_size));
    HDC_TRY(trace::with_stopwatch<HDC_OP_DEQUEUE>([&](auto &watch) {
        return with_front(id, timeout_ns, watch, [&](const Fifo &fifo, const Fifo::Front &front) {
            const Header &header = memory_.header(front.index);
            message.length = header.message_length;
            load_fence();
            if (message.length > message.capacity)
                return header.state.load() == front.state;
            if (!fifo.take(front, self_))
                return false;
            watch.lap(watch.take);
            announce_room(fifo);
            watch.lap(watch.ring);
            buffers_.copy_out(front.index, header.state, message);
            buffers_.free(front.index);
            watch.lap(watch.copy);
            watch.report({id, fifo.record().name, message.length});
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
        return buffers_.copy_out(front.index, front.state, message);
    });
}

} // namespace hdc::queue
