// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "session/stream.hpp"

namespace hdc::test {
namespace {

size_t size_of(uint64_t number)
{
    const uint64_t hash = (number + seed()) * 0x9e3779b97f4a7c15;
    const uint64_t class_of_64 = hash >> 58;
    const size_t limit = class_of_64 < 44   ? 64
                         : class_of_64 < 58 ? kKilo
                         : class_of_64 < 63 ? 24 * kKilo
                                            : kLarge;
    return (hash >> 20) % limit;
}

std::byte *with_room(std::vector<std::byte> &buffer, size_t size)
{
    if (buffer.size() <= size)
        buffer.resize(size + 1);
    return buffer.data();
}

void require_message(std::span<const std::byte> bytes, uint64_t number)
{
    if (bytes.size() != size_of(number) || !has_pattern(bytes, number))
        throw std::runtime_error("message " + std::to_string(number) + " is wrong");
}

} // namespace

int StreamWriter::step(int64_t timeout_ns, uint64_t total)
{
    ssize_t result;
    switch (random_() % 8) {
    case 0:
        result = send_loaned(timeout_ns);
        break;
    case 1: {
        const iovec whole = compose(0);
        const size_t cut = random_() % (whole.iov_len + 1);
        const iovec pieces[] = {{whole.iov_base, cut},
                                {static_cast<char *>(whole.iov_base) + cut, whole.iov_len - cut}};
        result = hdc_sendv(session_, pieces, 2, timeout_ns);
        break;
    }
    case 2: {
        iovec messages[kStreamBatch];
        const size_t count = std::min(kStreamBatch, total - sent_);
        for (size_t slot = 0; slot < count; slot++)
            messages[slot] = compose(slot);
        result = hdc_send_batch(session_, messages, count, timeout_ns);
        break;
    }
    default:
        const iovec message = compose(0);
        result = hdc_send(session_, message.iov_base, message.iov_len, timeout_ns);
    }
    if (result < 0)
        return static_cast<int>(result);
    sent_ += std::max<ssize_t>(result, 1);
    return 0;
}

iovec StreamWriter::compose(size_t slot)
{
    const size_t size = size_of(sent_ + slot);
    std::byte *data = with_room(buffers_[slot], size);
    fill_pattern({data, size}, sent_ + slot);
    return {data, size};
}

ssize_t StreamWriter::send_loaned(int64_t timeout_ns)
{
    hdc_loan loan;
    if (const int code = hdc_take_loan(session_, size_of(sent_), timeout_ns, &loan))
        return code;
    fill_pattern(bytes_of(loan), sent_);
    const int code = hdc_send_loan(session_, &loan, loan.size, timeout_ns);
    if (code < 0)
        must(hdc_return_loan(session_, &loan));
    return code;
}

int StreamReader::step(int64_t timeout_ns)
{
    hdc_recv_slot slots[kStreamBatch];
    ssize_t result;
    switch (random_() % 8) {
    case 0:
        return receive_view(timeout_ns);
    case 1:
        for (size_t slot = 0; slot < kStreamBatch; slot++)
            slots[slot] = room_for(slot);
        result = hdc_recv_batch(session_, slots, kStreamBatch, timeout_ns);
        for (ssize_t slot = 0; slot < result; slot++)
            check(slots[slot].buffer, slots[slot].size);
        break;
    default:
        slots[0] = room_for(0);
        result = hdc_recv(session_, slots[0].buffer, slots[0].capacity, timeout_ns);
        if (result >= 0)
            check(slots[0].buffer, result);
    }
    return static_cast<int>(std::min<ssize_t>(result, 0));
}

hdc_recv_slot StreamReader::room_for(size_t slot)
{
    const size_t size = size_of(received_ + slot);
    return {with_room(buffers_[slot], size), size, 0};
}

void StreamReader::check(const void *data, size_t size)
{
    require_message({static_cast<const std::byte *>(data), size}, received_++);
}

// A view is kept for a while, and must be intact when it goes.
int StreamReader::receive_view(int64_t timeout_ns)
{
    Held &held = held_[random_() % std::size(held_)];
    if (held.view.token) {
        require_message(bytes_of(held.view), held.number);
        must(hdc_release_view(session_, &held.view));
    }
    held = {{}, received_};
    const int code = hdc_recv_view(session_, timeout_ns, &held.view);
    if (code == 0)
        check(held.view.data, held.view.size);
    return code;
}

} // namespace hdc::test
