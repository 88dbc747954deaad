// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "ascend/hal/wait_set.hpp"

#include "ascend/hal/callbacks.hpp"

namespace hdc::ascend {

// Looking at a target also arms it, and may have other effects, so arm() goes by the latest look.
class WaitSet::Entry final : public Member {
public:
    Entry(std::shared_ptr<Target> watched, int fd, unsigned mask, const Look &look)
        : Member({.fd = fd, .anticipation = &anticipation_}), target(std::move(watched)),
          mask_(mask), look_(look)
    {
    }

    ~Entry() override { leave_queue(); }

    void look_again()
    {
        changed_ = true;
        notify();
    }

    const std::shared_ptr<Target> target;

private:
    static constexpr int64_t kUnsettledInterval = 5 * kMillisecond;

    void note_edge(bool) override { changed_ = true; }

    size_t collect(Completions out) override
    {
        unsigned events = 0;
        changed_ = false;
        readiness_ = Readiness::ready; // should the look throw
        readiness_ = target->retired() ? Readiness::armed : look_(target, mask_, events);
        out[0] = {cookie(), 0, 0, events, 0};
        return readiness_ == Readiness::ready;
    }

    int64_t arm() override
    {
        if (changed_ || readiness_ == Readiness::ready)
            return kAtOnce;
        return readiness_ == Readiness::armed ? kNever : now_ns() + kUnsettledInterval;
    }

    const unsigned mask_;
    const Look &look_;
    std::atomic<bool> changed_ = true;
    Readiness readiness_ = Readiness::armed;
    hdc_anticipation_stats anticipation_{};
};

void Target::stop_being_watched()
{
    std::shared_ptr<WaitSet> set;
    {
        const TableLock lock;
        set = epoll.lock();
    }
    if (set)
        set->remove(*this);
    callbacks::forget(*this);
}

WaitSet::WaitSet(CompletionQueue::Owner queue, Look look)
    : queue_(std::move(queue)), look_(std::move(look))
{
}

// A forked child must not take the queue's locks.
WaitSet::~WaitSet()
{
    if (queue_->origin.inherited())
        for (auto &[target, entry] : entries_)
            std::ignore = entry.release();
}

Result<std::shared_ptr<WaitSet>> WaitSet::create(Look look)
{
    return std::shared_ptr<WaitSet>(
        new WaitSet(HDC_TRY(CompletionQueue::open(HDC_WAIT_ADAPTIVE)), std::move(look)));
}

Result<> WaitSet::add(std::shared_ptr<Target> target, drvHdcEvent wanted)
{
    const std::lock_guard lock(mutex_);
    if (target->retired())
        return fail_plainly(ESHUTDOWN, "the target has been closed");
    const Target *key = target.get();
    const int fd = target->fd();
    if (fd < 0)
        return fail_plainly(-fd, "the target has no descriptor");
    const auto [place, fresh] = entries_.try_emplace(
        key, std::make_unique<Entry>(std::move(target), fd, wanted.events, look_));
    if (!fresh)
        return fail_plainly(EEXIST, "the target is in the set already");
    const Result<> added = queue_->add(*place->second, wanted.data);
    if (!added)
        entries_.erase(place);
    return added;
}

void WaitSet::remove(const Target &target)
{
    const std::lock_guard lock(mutex_);
    entries_.erase(&target);
}

void WaitSet::notify(const Target &target)
{
    const std::lock_guard lock(mutex_);
    if (const auto found = entries_.find(&target); found != entries_.end())
        found->second->look_again();
}

Result<size_t> WaitSet::wait(Member::Completions out, Deadline deadline)
{
    Result<size_t> count;
    do
        count = queue_->poll(out, deadline);
    while (failed_with(count, EINTR));
    errno = 0;
    return failed_with(count, ETIMEDOUT) ? 0 : count;
}

void WaitSet::close()
{
    const std::lock_guard lock(mutex_);
    queue_->shut_down();
    for (const auto &[key, entry] : entries_) {
        const TableLock table_lock;
        if (entry->target->epoll.lock().get() == this)
            entry->target->epoll.reset();
    }
    entries_.clear();
}

} // namespace hdc::ascend
