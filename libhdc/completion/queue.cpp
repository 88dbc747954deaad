// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "completion/queue.hpp"

namespace hdc {
namespace {

// While members are hot, the kernel is asked about the cold ones this often.
constexpr int64_t kLookInterval = 40 * kMicrosecond;
constexpr unsigned kSpinsPerClockRead = 32;

// Arming costs some system calls and perhaps a membarrier, so it waits for this much silence.
constexpr int64_t kCoolingTime = 500 * kMicrosecond;

// A queue that never sleeps leaves up to this many members hot for good.
constexpr size_t kMostKeptHot = 64;

// After so many polls that high priority has filled, low priority goes first once.
constexpr unsigned kMostPassedOver = 8;

constexpr const char *kNoCompletion = "nothing has completed";

Failure shut_down_failure()
{
    return fail_plainly(ESHUTDOWN, "the completion queue has been shut down");
}

} // namespace

Result<CompletionQueue::Owner> CompletionQueue::open(hdc_wait_policy policy)
{
    const auto queue = std::make_shared<CompletionQueue>(HDC_TRY(Poller::create()), policy);
    queue->self_ = queue;
    return Owner(queue.get());
}

void CompletionQueue::Closer::operator()(CompletionQueue *queue) const
{
    if (queue->origin.inherited())
        return;
    const std::shared_ptr<CompletionQueue> last = std::move(queue->self_);
    const Lock lock(queue->lock_);
    // Unlinking one member can heat others, but never cools any.
    for (List<Member> *members : {&queue->cold_, &queue->high_, &queue->low_})
        while (!members->empty())
            queue->unlink(members->front());
    queue->poller_.reset();
}

Result<> CompletionQueue::add(Member &member, uint64_t cookie)
{
    HDC_TRY(origin.check());
    const Lock lock(lock_);
    if (flags_.load() & kShutdownFlag)
        return shut_down_failure();
    {
        const std::lock_guard membership(member.queue_mutex_);
        if (member.queue_)
            return fail_plainly(EBUSY, "it is in a completion queue already");
        Link *link = member.session_ ? member.session_->channel.link.get() : nullptr;
        member.signals_eventfd_ = HDC_TRY(poller_->add(member.descriptor_, link, &member));
        member.queue_ = self_;
    }
    member.cookie_ = cookie;
    member.start();
    heat(member);
    cool(member);
    keep_sleepers_informed();
    return {};
}

bool CompletionQueue::contains(Member &member) const
{
    const std::lock_guard membership(member.queue_mutex_);
    return member.queue_.get() == this;
}

bool CompletionQueue::remove(Member &member)
{
    const Lock lock(lock_);
    if (!contains(member))
        return false;
    unlink(member);
    return true;
}

int CompletionQueue::fd()
{
    const Lock lock(lock_);
    if (!std::exchange(descriptor_in_use_, true)) {
        cool_those_idle_before(INT64_MAX);
        keep_sleepers_informed();
    }
    return poller_->fd();
}

void CompletionQueue::wake()
{
    flags_.fetch_or(kWakeFlag);
    poller_->raise();
}

// Nobody takes edges afterwards, so this one wakes every sleeper.
void CompletionQueue::shut_down()
{
    const Lock lock(lock_);
    flags_.fetch_or(kShutdownFlag);
    poller_->raise();
}

[[gnu::always_inline]] inline size_t CompletionQueue::serve(List<Member> &members, Room room)
{
    size_t count = 0;
    for (size_t left = members.size(); left > 0 && count < room.size(); left--) {
        Member &member = members.next_in_turn();
        if (const size_t found = member.collect(room.subspan(count))) {
            member.active_at_ = looked_at_;
            count += found;
        } else if (!member.worth_spinning_for_) {
            cool(member);
        }
    }
    return count;
}

[[gnu::always_inline]] inline CompletionQueue::PollResult CompletionQueue::collect(Room room)
{
    if (flags_.load(std::memory_order_relaxed)) [[unlikely]]
        if (const PollResult interruption = attend())
            return interruption;
    const size_t count = low_.empty() ? serve(high_, room) : serve_both(room);
    if (count > 0)
        keep_sleepers_informed();
    return static_cast<PollResult>(count);
}

size_t CompletionQueue::serve_both(Room room)
{
    const bool low_first = low_passed_over_ >= kMostPassedOver;
    const size_t count = serve(low_first ? low_ : high_, room);
    low_passed_over_ = !low_first && count == room.size() ? low_passed_over_ + 1 : 0;
    return count + serve(low_first ? high_ : low_, room.subspan(count));
}

Result<size_t> CompletionQueue::poll(Room room, Deadline &deadline)
{
    HDC_TRY(origin.check());
    const bool may_wait = !deadline.immediate();
    if (may_wait)
        pace();
    PollResult found;
    bool spinning;
    bool same_cpu;
    {
        const Lock lock(lock_);
        look_if_due();
        found = collect(room);
        if (found == kNothing && !may_wait && !descriptor_in_use_) {
            keep_sleepers_informed();
            return deadline.expired(kNoCompletion);
        }
        spinning = found == kNothing && may_wait && (!high_.empty() || spinner_.never_sleeps());
        same_cpu = spinning && high_.any_of([](Member &member) {
            return member.session_ && member.session_->channel.shares_cpu_with_peer();
        });
    }
    if (spinning && spinner_.worth_trying())
        found = spin(room, same_cpu, deadline);
    if (found == kNothing)
        found = HDC_TRY(rest(room, deadline));
    if (found == kShutDown)
        return shut_down_failure();
    return found == kWoken ? 0 : static_cast<size_t>(found);
}

// Looks away for a moment if every busy member is in the middle of a stream; see Pacer.
void CompletionQueue::pace()
{
    {
        const Lock lock(lock_);
        if (high_.empty() || !low_.empty() ||
            high_.any_of([](Member &member) { return !member.wants_hold_off(); }))
            return;
    }
    relax_for(Pacer::kShort);
}

// The lock is dropped between looks, so that other threads can add and close members.
CompletionQueue::PollResult CompletionQueue::spin(Room room, bool same_cpu, Deadline &deadline)
{
    PollResult found = kNothing;
    unsigned spins = 0;
    const auto collected = [&] {
        const Lock lock(lock_);
        if (same_cpu || ++spins % kSpinsPerClockRead == 0)
            look_if_due();
        found = collect(room);
        return found != kNothing;
    };
    while (!spinner_.spin(collected, same_cpu, deadline) && spinner_.never_sleeps() &&
           !deadline.passed()) {
    }
    return found;
}

// Leaves every member to the kernel, and sleeps if there is time.
Result<CompletionQueue::PollResult> CompletionQueue::rest(Room room, Deadline &deadline)
{
    bool slept = false;
    for (Result<bool> woke = true;;) {
        {
            const Lock lock(lock_);
            const bool giving_up = !woke || deadline.passed();
            if (slept || giving_up)
                look(rough_ns());
            sleepers_ -= std::exchange(slept, false);
            if (const PollResult found = collect(room))
                return found;
            if (!giving_up || descriptor_in_use_)
                cool_those_idle_before(INT64_MAX);
            if (giving_up) {
                // News that came while arming is worth more than an EAGAIN.
                if (const PollResult found = collect(room))
                    return found;
                keep_sleepers_informed();
                return woke ? deadline.expired(kNoCompletion) : Failure(woke.error());
            }
            if (any_hot())
                continue;
            sleepers_++;
        }
        const int64_t start = rough_ns();
        woke = await_readable(poller_->fd(), deadline);
        slept = true;
        spinner_.note_sleep(rough_ns() - start);
    }
}

CompletionQueue::PollResult CompletionQueue::attend()
{
    const unsigned flags = flags_.fetch_and(kShutdownFlag);
    if (flags & kShutdownFlag)
        return kShutDown;
    take_notifications();
    if (!(flags & kWakeFlag))
        return kNothing;
    keep_sleepers_informed();
    return kWoken;
}

void CompletionQueue::look_if_due()
{
    const int64_t now = rough_ns();
    // The difference is unsigned because the clocks of two cores may disagree.
    if (!any_hot() || static_cast<uint64_t>(now - looked_at_) >= kLookInterval) [[unlikely]]
        look(now);
}

void CompletionQueue::look(int64_t now)
{
    if (flags_.load(std::memory_order_relaxed) & kShutdownFlag)
        return;
    const int64_t previous = std::exchange(looked_at_, now);
    raised_ = false;
    poller_->take([&](void *owner, bool hung_up) {
        Member &member = *static_cast<Member *>(owner);
        if (hung_up && member.session_)
            member.session_->channel.link->probe();
        heat(member);
    });
    if (!spinner_.never_sleeps() || high_.size() > kMostKeptHot)
        cool_those_idle_before(std::min(previous, now - kCoolingTime));
}

void CompletionQueue::post_notification(Member &member)
{
    member.next_notified_ = notified_.load(std::memory_order_relaxed);
    while (!notified_.compare_exchange_weak(member.next_notified_, &member)) {
    }
    flags_.fetch_or(kNotifyFlag);
    poller_->raise();
}

void CompletionQueue::take_notifications()
{
    for (Member *next = notified_.exchange(nullptr); next;) {
        Member &member = *std::exchange(next, next->next_notified_);
        member.notified_.store(false);
        heat(member);
    }
}

void CompletionQueue::heat(Member &member)
{
    member.active_at_ = looked_at_;
    List<Member> &hot = member.low_priority_ ? low_ : high_;
    if (member.list() != &hot)
        hot.push_back(member);
    member.hot_.store(true, std::memory_order_relaxed);
}

// Either a change before Member::notify() is seen by arm(), or that notify sees the member cold.
void CompletionQueue::cool(Member &member)
{
    member.hot_.store(false);
    if (member.arm())
        cold_.push_back(member);
    else
        heat(member);
}

void CompletionQueue::cool_those_idle_before(int64_t moment)
{
    for (List<Member> *members : {&high_, &low_})
        for (size_t left = members->size(); left > 0; left--)
            if (Member &member = members->next_in_turn(); member.active_at_ < moment)
                cool(member);
}

void CompletionQueue::keep_sleepers_informed()
{
    if ((descriptor_in_use_ || sleepers_ > 0) && !raised_ && any_hot()) {
        raised_ = true;
        poller_->raise();
    }
}

void CompletionQueue::unlink(Member &member)
{
    const std::lock_guard membership(member.queue_mutex_);
    if (member.notified_.load())
        take_notifications();
    poller_->remove(member.descriptor_,
                    member.signals_eventfd_ ? member.session_->channel.link.get() : nullptr);
    member.unlink();
    member.hot_.store(true, std::memory_order_relaxed);
    member.queue_.reset();
}

} // namespace hdc
