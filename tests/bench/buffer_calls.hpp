// SPDX-License-Identifier: GPL-2.0 OR MIT
#pragma once

#include "bench/bench.hpp"

#include <hdc/queue.h>

// A message's way through a buffer queue, by the plain C calls. `Queues` has the members `group`,
// `out` and `in`.
namespace bench {

template <class Queues>
struct BufferCalls : Queues {
    using Queues::Queues;

    template <class Fill>
    void send(size_t size, Fill fill) const
    {
        hdc_buffer buffer;
        check(hdc_buffer_alloc(this->group, size, &buffer));
        fill(buffer.data);
        check(hdc_enqueue(this->group, this->out, buffer.handle, HDC_FOREVER));
    }

    template <class Read>
    void recv(Read read) const
    {
        recv_from(this->in, read);
    }

    template <class Read>
    void recv_from(uint32_t queue, Read read) const
    {
        hdc_buffer buffer;
        check(hdc_dequeue(this->group, queue, HDC_FOREVER, &buffer));
        read(buffer.data);
        check(hdc_buffer_free(this->group, buffer.handle));
    }
};

template <class Queues>
struct CopyingCalls : Queues {
    using Queues::Queues;

    void send(const void *data, size_t size) const
    {
        check(hdc_enqueue_copy(this->group, this->out, data, size, nullptr, 0, HDC_FOREVER));
    }

    void recv(void *buffer, size_t size) const
    {
        hdc_message message{buffer, size, nullptr, 0, 0};
        check(hdc_dequeue_copy(this->group, this->in, HDC_FOREVER, &message));
    }
};

} // namespace bench
