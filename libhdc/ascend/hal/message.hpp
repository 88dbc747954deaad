// SPDX-License-Identifier: GPL-2.0 OR MIT
#pragma once

#include <cstddef>
#include <hdc/ascend/ascend_hal.h>

namespace hdc::ascend {

// A drvHdcMsg with its one slot, and behind them the room that receives fill. The room outlasts a
// reuse, so that the next message can be taken without measuring it first.
struct Message {
    int count;
    drvHdcMsgBuf slot;
    char *room;
    size_t capacity;

    // Null unless it has its one slot.
    static Message *from(drvHdcMsg *msg)
    {
        auto *message = reinterpret_cast<Message *>(msg);
        return message && message->count == 1 ? message : nullptr;
    }

    // Keeps what the room holds. False if there is no memory.
    bool reserve(size_t size);
};

static_assert(offsetof(Message, slot) == offsetof(drvHdcMsg, bufList));

} // namespace hdc::ascend
