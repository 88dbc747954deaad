// SPDX-License-Identifier: GPL-2.0 OR MIT
#pragma once

#include "ascend/hal/boundary.hpp"
#include "ascend/hal/wait_set.hpp"

#include <hdc/stats.h>

namespace hdc::ascend {

// A LOCAL close leaves behind a message that no receive has room for. It stays at the head of the
// peer's queue for good, and hides the close behind it from all but the peer's sends.
constexpr size_t kStopMessageSize = kMaxSegment + 1;

// Counts the sessions of a client or a server that have not been closed here.
struct SessionCount {
    int sessions = 0; // under the TableLock
};

using NativeSession = std::unique_ptr<hdc_session, decltype(&hdc_session_close)>;

class Session final : public Target {
public:
    Session(NativeSession native, Endpoint where, std::shared_ptr<SessionCount> count);

    // Issues a handle, or null if the table is full. `count` must count the session already.
    static HDC_SESSION open(NativeSession native, Endpoint where,
                            std::shared_ptr<SessionCount> count);

    // False if another call closed it first.
    bool close(drvHdcSessionCloseType type);

    hdc_session *native() const { return native_.get(); }
    int fd() override { return hdc_session_fd(native()); }
    Readiness poll(unsigned mask, unsigned &events) override;

    // Whether the peer is gone and its last message has been received.
    bool dead();

    // As hdc_next_size(), but at a stop message it waits as if the queue were empty.
    ssize_t next_size(Deadline &deadline);

    // Call at each use without a HandleGuard. Busy sessions become guardable.
    void note_use();

    hdc_session_stats stats() const;

    const hdc_session_info info;
    const bool connected_by_root;
    std::atomic<int> run_env = RUN_ENV_UNKNOW;
    std::atomic<bool> death_reported = false;
    std::atomic<bool> close_announced = false;
    std::atomic<bool> announces_messages = false;
    std::atomic<uint64_t> messages_announced = 0;

private:
    void send_stop_message() const;

    const NativeSession native_;
    const std::shared_ptr<SessionCount> count_;
    std::atomic<uint64_t> uses_ = 0;
};

} // namespace hdc::ascend
