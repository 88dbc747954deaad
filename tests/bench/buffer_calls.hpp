// SPDX-License-Identifier: GPL-2.0 OR MIT
#pragma once

#include "bench/bench.hpp"

#include <hdc/queue.h>

// A message's way through a buffer queue, in place and by the plain C calls.
namespace bench {

template <class Fill>
void enqueue_filled(hdc_group *group, uint32_t queue, size_t size, Fill fill)
{
    hdc_buffer buffer;
    check(hdc_buffer_alloc(group, size, &buffer));
    fill(buffer.data);
    check(hdc_enqueue(group, queue, buffer.handle, HDC_FOREVER));
}

template <class Read>
void dequeue_and_read(hdc_group *group, uint32_t queue, Read read)
{
    hdc_buffer buffer;
    check(hdc_dequeue(group, queue, HDC_FOREVER, &buffer));
    read(buffer.data);
    check(hdc_buffer_free(group, buffer.handle));
}

} // namespace bench
