// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "session/direction.hpp"

namespace hdc {
namespace {

constexpr int64_t kProbeInterval = 10 * kMillisecond;

// Progress that is older than this says nothing about the peer.
constexpr int64_t kStaleProgress = 100 * kMillisecond;

// A new session rings for its first message.
constexpr uint32_t kPrearmed = doorbell::bit(Bell::descriptor);

} // namespace

Direction::Direction(Channel &channel, Role role)
    : waker_(role == Role::sender
                 ? doorbell::Waker(channel.peer.data_request, channel.own.data_answer, kPrearmed)
                 : doorbell::Waker(channel.peer.room_request, channel.own.room_answer, 0)),
      stats_(role == Role::sender ? channel.own.send : channel.own.recv),
      one_line_limit_(std::min(ring::kOneLinePayload, channel.settings.max_message_size)),
      channel_(channel),
      sleeper_(
          role == Role::sender
              ? doorbell::Sleeper(channel.own.room_request, channel.peer.room_answer, 0)
              : doorbell::Sleeper(channel.own.data_request, channel.peer.data_answer, kPrearmed)),
      waiter_(channel.settings.wait_policy),
      predictor_(role == Role::sender ? channel.own.anticipation.send
                                      : channel.own.anticipation.recv),
      rung_at_(role == Role::sender ? channel.own.data_rung_at : channel.own.room_rung_at),
      peer_rung_at_(role == Role::sender ? channel.peer.room_rung_at : channel.peer.data_rung_at)
{
}

int64_t Direction::Wait::arm(Deadline &deadline)
{
    const Guard guard(direction_.lock_, &deadline);
    if (!guard)
        return kAtOnce;
    const int64_t limit = direction_.arm_for_sleep(mark_);
    if (limit == kAtOnce || ready())
        return kAtOnce;
    count(direction_.stats_.sleeps);
    return limit;
}

void Direction::answer_peer()
{
    const uint32_t bells = waker_.answer();
    channel_.publish_cpu();
    for (const Bell bell : {Bell::descriptor, Bell::room}) {
        if (bells & doorbell::bit(bell)) {
            const int64_t now = now_ns();
            rung_at_ = now;
            channel_.link->ring(bell);
            count(stats_.wakeups);
            probed_at_ = bell == Bell::descriptor ? now : probed_at_;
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
    const Guard guard(lock_);
    count(stats_.slow, slow);
    if (timing.total_ns > read_counter(stats_.slowest.total_ns))
        copy_counters(stats_.slowest, timing);
}

// Nothing could be armed, so an event loop has to be told to try again.
Failure Direction::lock_timed_out(const Deadline &deadline)
{
    for (Poller *descriptor : {&channel_.main_descriptor, &channel_.room_descriptor})
        if (descriptor->is_open() && descriptor->enable_signal())
            descriptor->signal();
    if (Observer *member = channel_.observer.get(); member && &stats_ == &channel_.own.send)
        member->found_no_room();
    return deadline.expired("another thread is still in a call on this session");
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
