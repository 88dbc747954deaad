// SPDX-License-Identifier: GPL-2.0 OR MIT
#pragma once

#include "session/peers.hpp"

#include <random>

// A numbered run of messages of mixed sizes, through every way to send and to receive.
namespace hdc::test {

constexpr size_t kStreamBatch = 4;

class StreamWriter {
public:
    explicit StreamWriter(hdc_session *session) : session_(session) {}

    // Sends one message or a batch, but none past `total`. Gives 0 or the error.
    int step(int64_t timeout_ns, uint64_t total = UINT64_MAX);

    uint64_t sent() const { return sent_; }

private:
    iovec compose(size_t slot);
    ssize_t send_loaned(int64_t timeout_ns);

    hdc_session *session_;
    uint64_t sent_ = 0;
    std::minstd_rand random_{static_cast<uint32_t>(seed())};
    std::vector<std::byte> buffers_[kStreamBatch];
};

class StreamReader {
public:
    explicit StreamReader(hdc_session *session) : session_(session) {}

    // Receives one message or a batch, and throws if one is wrong. Gives 0 or the error.
    int step(int64_t timeout_ns);

    uint64_t received() const { return received_; }

private:
    hdc_recv_slot room_for(size_t slot);
    void check(const void *data, size_t size);
    int receive_view(int64_t timeout_ns);

    struct Held {
        hdc_view view;
        uint64_t number;
    };

    hdc_session *session_;
    uint64_t received_ = 0;
    std::minstd_rand random_{static_cast<uint32_t>(seed() + 1)};
    std::vector<std::byte> buffers_[kStreamBatch];
    Held held_[8] = {};
};

} // namespace hdc::test
