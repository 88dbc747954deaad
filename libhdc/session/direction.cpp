// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "session/direction.hpp"

namespace hdc {
namespace {

constexpr int64_t kProbeInterval = 10 * kMillisecond;

// Progress that is older than this says nothing about the peer.
constexpr int64_t kStaleProgress = 100 * kMillisecond;

} // namespace

void Direction::answer_peer()
{
    const uint32_t bells = waker_.answer();
    channel_.shares_cpu_with_peer();
    for (const Bell bell : {Bell::descriptor, Bell::room}) {
        if (bells & doorbell::bit(bell)) {
            channel_.link->ring(bell);
            count(stats_.wakeups);
            probed_at_ = bell == Bell::descriptor ? now_ns(CLOCK_MONOTONIC_COARSE) : probed_at_;
        }
    }
}

void Direction::probe_if_idle(uint64_t progress)
{
    const int64_t now = now_ns(CLOCK_MONOTONIC_COARSE);
    if (now - probed_at_ < kProbeInterval)
        return;
    if (progress == progress_when_probed_ || now - probed_at_ > kStaleProgress)
        channel_.link->probe();
    probed_at_ = now;
    progress_when_probed_ = progress;
}

void Direction::record(const hdc_timing &timing, bool slow)
{
    const Lock lock(lock_);
    count(stats_.slow, slow);
    if (timing.total_ns > read_counter(stats_.slowest.total_ns))
        copy_counters(stats_.slowest, timing);
}

Failure Direction::counted(const Error &error)
{
    switch (error.code) {
    case EAGAIN:
        break;
    case ETIMEDOUT:
        count(stats_.timeouts);
        break;
    case EINTR:
        count(stats_.interruptions);
        break;
    case EMSGSIZE:
        count(stats_.too_big);
        break;
    case EPIPE:
    case ECONNRESET:
    case ESHUTDOWN:
        count(stats_.disconnects);
        break;
    case EPROTO:
        count(stats_.protocol_errors);
        break;
    default:
        count(stats_.other_errors);
    }
    return Failure(error);
}

} // namespace hdc
