// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "completion/queue.hpp"

#include "base/sleep.hpp"

namespace hdc {
namespace {

// While members are polled, the kernel is asked about the armed ones this often.
constexpr int64_t kKernelPollInterval = 40 * kMicrosecond;
constexpr unsigned kSpinsPerClockRead = 32;

// Arming costs some system calls and perhaps a membarrier, so it waits for this much silence.
constexpr int64_t kSilenceBeforeArming = 500 * kMicrosecond;

// A queue that never sleeps leaves up to this many members polled for good.
constexpr size_t kMostAlwaysPolled = 64;

// The waiter's budget would not pay for the windows of more.
constexpr size_t kMostPeriodic = 16;

constexpr int64_t kLeastTrimInterval = 500 * kMillisecond;

// After so many polls that high priority has filled, low priority goes first once.
constexpr unsigned kMostPassedOver = 8;

Failure shut_down_failure()
{
    return fail_plainly(ESHUTDOWN, "the completion queue has been shut down");
}

} // namespace

Result<CompletionQueue::Owner> CompletionQueue::open(hdc_wait_policy policy, LockLevel level)
{
    const auto queue = std::make_shared<CompletionQueue>(policy, level);
    HDC_TRY(queue->poller_->open());
    HDC_TRY(queue->poller_->enable_signal());
    queue->self_ = queue;
    return Owner(queue.get());
}

CompletionQueue::CompletionQueue(hdc_wait_policy policy, LockLevel level)
    : lock_(level), waiter_(policy)
{
    periodic_.reserve(kMostPeriodic);
}

void CompletionQueue::Closer::operator()(CompletionQueue *queue) const
{
    if (queue->origin.inherited())
        return;
    const std::shared_ptr<CompletionQueue> last = std::move(queue->self_);
    const Guard guard(queue->lock_);
    // Armed lists come first, since unlink() can move notified members to the polled ones.
    for (List<Member> *members : {&queue->armed_, &queue->to_recheck_, &queue->high_, &queue->low_})
        while (!members->empty())
            queue->unlink(members->front());
    queue->poller_.reset();
}

Result<> CompletionQueue::add(Member &member, uint64_t cookie)
{
    HDC_TRY(origin.check());
    const Guard guard(lock_);
    if (flags_.load() & kShutdownFlag)
        return shut_down_failure();
    {
        const std::lock_guard membership(member.queue_mutex_);
        if (member.queue_)
            return fail_plainly(EBUSY, "it is in a completion queue already");
        if (member.traits_.fd >= 0)
            HDC_TRY(poller_->add(member.traits_.fd, &member));
        member.queue_ = self_;
    }
    member.cookie_ = cookie;
    member.start();
    schedule_trims(member);
    arm(member);
    signal_sleepers();
    return {};
}

bool CompletionQueue::contains(Member &member) const
{
    const std::lock_guard membership(member.queue_mutex_);
    return member.queue_.get() == this;
}

bool CompletionQueue::remove(Member &member)
{
    const Guard guard(lock_);
    if (!contains(member))
        return false;
    unlink(member);
    return true;
}

Failure CompletionQueue::not_a_member()
{
    return fail_plainly(ENOENT, "it is not in this completion queue");
}

Result<int> CompletionQueue::fd()
{
    HDC_TRY(origin.check());
    const Guard guard(lock_);
    if (!std::exchange(descriptor_in_use_, true)) {
        sleepers_++;
        arm_polled();
        signal_sleepers();
    }
    return poller_->fd();
}

int CompletionQueue::fd_for_outer_queue()
{
    sleepers_++;
    return poller_->fd();
}

void CompletionQueue::wake()
{
    flags_.fetch_or(kWakeFlag);
    poller_->signal();
}

// Nobody takes edges afterwards, so this one wakes every sleeper.
void CompletionQueue::shut_down()
{
    const Guard guard(lock_);
    flags_.fetch_or(kShutdownFlag);
    poller_->signal();
}

[[gnu::always_inline]] inline size_t CompletionQueue::serve(List<Member> &members, Completions out)
{
    size_t count = 0;
    for (size_t left = members.size(); left > 0 && count < out.size(); left--) {
        Member &member = members.next_in_turn();
        if (const size_t found = member.collect(out.subspan(count))) {
            member.active_at_ = kernel_polled_at_;
            count += found;
            // Beside that member's system calls, one more costs little.
            kernel_poll_due_ |= !member.traits_.in_memory;
            if (member.awaited_ != Member::Awaited::no) [[unlikely]]
                note_arrival(member);
        } else if ((member.traits_.in_memory && !member.traits_.low_priority) ||
                   member.in_window_) {
            const bool predicted = any_periodic_ && member.periodic();
            member.awaited_ = predicted ? Member::Awaited::in_memory : Member::Awaited::no;
        } else {
            arm(member);
        }
    }
    return count;
}

[[gnu::always_inline]] inline CompletionQueue::PollResult CompletionQueue::collect(Completions out)
{
    if (flags_.load(std::memory_order_relaxed)) [[unlikely]]
        if (const PollResult interruption = handle_flags())
            return interruption;
    const size_t count = low_.empty() ? serve(high_, out) : serve_both(out);
    if (count > 0)
        signal_sleepers();
    return static_cast<PollResult>(count);
}

size_t CompletionQueue::serve_both(Completions out)
{
    const bool low_first = low_passed_over_ >= kMostPassedOver;
    const size_t count = serve(low_first ? low_ : high_, out);
    low_passed_over_ = !low_first && count == out.size() ? low_passed_over_ + 1 : 0;
    return count + serve(low_first ? high_ : low_, out.subspan(count));
}

// One poll's wait. It drops the lock between looks, so that other threads can add and close
// members.
class CompletionQueue::Wait final : public Waitable {
public:
    Wait(CompletionQueue &queue, Completions out) : queue_(queue), out_(out) {}

    // A look at the members collects their news, which is then the poll's result.
    [[gnu::always_inline]] bool ready() override
    {
        const Guard guard(queue_.lock_);
        if (kind == Spin::yield || ++looks_ % kSpinsPerClockRead == 0)
            queue_.poll_kernel_if_due();
        return (found = queue_.collect(out_)) != kNothing;
    }

    Spin spin_kind() override { return kind; }

    int64_t arm(Deadline &) override
    {
        const Guard guard(queue_.lock_);
        if (!queue_.arm_polled())
            return kAtOnce;
        queue_.sleepers_++;
        return kNever;
    }

    Result<> sleep(Deadline &until) override
    {
        {
            const ScopeExit awake([&] { queue_.sleepers_--; });
            if (!HDC_TRY(await_readable(queue_.poller_->fd(), until)))
                return {};
        }
        const Guard guard(queue_.lock_);
        queue_.poll_kernel(rough_ns());
        return {};
    }

    CompletionQueue &forecast() override { return queue_; }

    PollResult found = kNothing;
    Spin kind = Spin::useless;

private:
    CompletionQueue &queue_;
    const Completions out_;
    unsigned looks_ = 0;
};

Result<size_t> CompletionQueue::poll(Completions out, Deadline &deadline)
{
    HDC_TRY(origin.check());
    if (!deadline.immediate())
        pace();
    Wait wait(*this, out);
    for (Result<> waited; wait.found == kNothing; waited = waiter_.wait(wait, deadline)) {
        const Guard guard(lock_);
        const bool kernel_polled = poll_kernel_if_due();
        wait.found = collect(out);
        const bool giving_up = wait.found == kNothing && (!waited || deadline.forbids_waiting());
        if (giving_up && (descriptor_in_use_ || !deadline.immediate()))
            wait.found = collect_last(out, kernel_polled);
        if (wait.found != kNothing)
            break;
        // Even a thread that goes on to wait may be cancelled there.
        signal_sleepers();
        if (giving_up)
            return waited ? deadline.expired("nothing has completed") : Failure(waited.error());
        wait.kind = spin_kind_locked();
    }
    if (wait.found == kShutDown)
        return shut_down_failure();
    return wait.found == kWoken ? 0 : static_cast<size_t>(wait.found);
}

// News that the kernel has, or that comes while arming, is worth more than an EAGAIN.
CompletionQueue::PollResult CompletionQueue::collect_last(Completions out, bool kernel_polled)
{
    if (!kernel_polled)
        poll_kernel(rough_ns());
    if (descriptor_in_use_)
        arm_polled();
    return collect(out);
}

// Looks away for a moment if every polled member is in the middle of a stream; see Pacer. Without
// this, a stream of 32 bytes between far cores takes twice as long.
void CompletionQueue::pace()
{
    int64_t hold_off = 0;
    {
        const Guard guard(lock_);
        if (!low_.empty() || waiter_.policy() == HDC_WAIT_SLEEP ||
            high_.any_of([&](Member &member) { return !(hold_off = member.take_hold_off_ns()); }))
            return;
    }
    if (hold_off)
        relax_for(hold_off);
}

Spin CompletionQueue::spin_kind()
{
    const Guard guard(lock_);
    return spin_kind_locked();
}

Spin CompletionQueue::spin_kind_locked()
{
    if (high_.empty())
        return Spin::useless;
    const auto shares_core = [](Member &member) { return member.spin_kind() == Spin::yield; };
    return high_.any_of(shares_core) ? Spin::yield : Spin::poll;
}

void CompletionQueue::note_arrival(Member &member)
{
    if (waiter_.policy() != HDC_WAIT_ADAPTIVE) {
        member.awaited_ = Member::Awaited::no;
        return;
    }
    member.in_window_ = false;
    member.observe_arrival();
    if (member.periodic() && periodic_.size() < kMostPeriodic &&
        std::ranges::find(periodic_, &member) == periodic_.end()) {
        periodic_.push_back(&member);
        any_periodic_ = true;
    }
}

Window CompletionQueue::next_window(int64_t now)
{
    const Guard guard(lock_);
    Window first;
    std::erase_if(periodic_, [&](Member *member) {
        const Window window = member->forecast_->next_window(now);
        if (window.opens < first.opens && member->spin_kind() != Spin::yield) {
            first = window;
            due_next_ = member;
        }
        member->in_window_ = false;
        return !window;
    });
    any_periodic_ = !periodic_.empty();
    return first;
}

void CompletionQueue::expect()
{
    const Guard guard(lock_);
    if (due_next_)
        due_next_->forecast_->expect();
}

// Other members' windows may overlap this one.
void CompletionQueue::start_polling(const Window &window, int64_t now)
{
    const Guard guard(lock_);
    for (Member *member : periodic_) {
        if (Forecast &own = *member->forecast_; own.next_window(now).opens < window.closes) {
            own.expect();
            own.start_polling(window, now);
            member->in_window_ = true;
            activate(*member);
        }
    }
}

void CompletionQueue::count_polling(int64_t spent_ns)
{
    const Guard guard(lock_);
    if (due_next_)
        due_next_->forecast_->count_polling(spent_ns);
}

CompletionQueue::PollResult CompletionQueue::handle_flags()
{
    const unsigned flags = flags_.fetch_and(kShutdownFlag);
    if (flags & kShutdownFlag)
        return kShutDown;
    take_notifications();
    if (!(flags & kWakeFlag))
        return kNothing;
    signal_sleepers();
    return kWoken;
}

bool CompletionQueue::poll_kernel_if_due()
{
    const int64_t now = rough_ns();
    // The difference is unsigned because the clocks of two cores may disagree.
    const bool due = kernel_poll_due_ || !any_polled() ||
                     static_cast<uint64_t>(now - kernel_polled_at_) >= kKernelPollInterval;
    if (due) [[unlikely]]
        poll_kernel(now);
    return due;
}

void CompletionQueue::poll_kernel(int64_t now)
{
    if (flags_.load(std::memory_order_relaxed) & kShutdownFlag)
        return;
    const int64_t previous = std::exchange(kernel_polled_at_, now);
    signalled_ = kernel_poll_due_ = false;
    poller_->take([&](void *owner, bool hung_up) {
        Member &member = *static_cast<Member *>(owner);
        member.note_edge(hung_up);
        activate(member);
    });
    if (const int64_t first = std::min(recheck_at_, trim_at_);
        first != kNever && now_ns() >= first) {
        if (first == recheck_at_) {
            recheck_at_ = kNever;
            while (!to_recheck_.empty())
                activate(to_recheck_.front());
        } else {
            trim_members();
        }
        set_timer(recheck_at_);
    }
    if (waiter_.policy() != HDC_WAIT_SPIN || high_.size() > kMostAlwaysPolled)
        arm_those_idle_before(std::min(previous, now - kSilenceBeforeArming));
}

// The flag comes after the push, and handle_flags() clears it before it takes the stack.
void CompletionQueue::post_notification(Member &member)
{
    member.next_notified_ = notified_.load(std::memory_order_relaxed);
    while (!notified_.compare_exchange_weak(member.next_notified_, &member)) {
    }
    flags_.fetch_or(kNotifyFlag);
    poller_->signal();
}

void CompletionQueue::take_notifications()
{
    for (Member *next = notified_.exchange(nullptr); next;) {
        Member &member = *std::exchange(next, next->next_notified_);
        // Pairs with the exchange in Member::notify_queue(), after which the link is written again.
        member.notified_.store(false);
        activate(member);
        if (member.wants_trims_.exchange(false))
            schedule_trims(member);
    }
}

// The members share one timer, so a crowd of them costs one wake-up in each interval.
void CompletionQueue::trim_members()
{
    int64_t next = kNever;
    for (size_t left = to_trim_.size(); left > 0; left--) {
        Member::TrimEntry &entry = to_trim_.next_in_turn();
        const int64_t moment = entry.member.trim_if_due();
        if (moment == kNever)
            entry.unlink();
        next = std::min(next, moment);
    }
    trim_at_ = std::max(next, now_ns() + kLeastTrimInterval);
}

void CompletionQueue::schedule_trims(Member &member)
{
    const int64_t moment = member.trim_if_due();
    if (moment == kNever)
        return;
    to_trim_.push_back(member.trim_entry_);
    trim_at_ = std::min(trim_at_, moment);
    set_timer(recheck_at_);
}

bool CompletionQueue::set_timer(int64_t recheck_at)
{
    return poller_->signal_at(std::min(recheck_at, trim_at_));
}

void CompletionQueue::activate(Member &member)
{
    member.active_at_ = kernel_polled_at_;
    List<Member> &polled = member.traits_.low_priority ? low_ : high_;
    if (member.list() != &polled)
        polled.push_back(member);
    member.polled_.store(true, std::memory_order_relaxed);
}

// Pairs with Member::notify(): either Member::arm() sees the change, or that sees this store.
void CompletionQueue::arm(Member &member)
{
    member.polled_.store(false);
    member.in_window_ = false;
    const int64_t limit = member.arm();
    if (limit != kNever && !set_timer(std::min(limit, recheck_at_)))
        return activate(member);
    recheck_at_ = std::min(limit, recheck_at_);
    (limit == kNever ? armed_ : to_recheck_).push_back(member);
    member.awaited_ = Member::Awaited::by_edge;
}

void CompletionQueue::arm_those_idle_before(int64_t moment)
{
    for (List<Member> *members : {&high_, &low_})
        for (size_t left = members->size(); left > 0; left--)
            if (Member &member = members->next_in_turn();
                moment == kNever || (member.active_at_ < moment && !member.in_window_))
                arm(member);
}

// Says whether the descriptor now stands for all news. A flag's signal may have been taken already.
bool CompletionQueue::arm_polled()
{
    arm_those_idle_before(kNever);
    return !any_polled() && !flags_.load();
}

int64_t CompletionQueue::arm_all()
{
    const Guard guard(lock_);
    poll_kernel(rough_ns());
    return arm_polled() ? kNever : kAtOnce;
}

void CompletionQueue::signal_sleepers()
{
    if (sleepers_.load(std::memory_order_relaxed) > 0 && !signalled_ && any_polled()) {
        signalled_ = true;
        poller_->signal();
    }
}

void CompletionQueue::unlink(Member &member)
{
    const std::lock_guard membership(member.queue_mutex_);
    if (member.notified_.load())
        take_notifications();
    if (member.traits_.fd >= 0)
        poller_->remove(member.traits_.fd);
    std::erase(periodic_, &member);
    due_next_ = due_next_ == &member ? nullptr : due_next_;
    member.unlink();
    member.trim_entry_.unlink();
    member.polled_.store(true, std::memory_order_relaxed);
    member.queue_.reset();
}

} // namespace hdc
