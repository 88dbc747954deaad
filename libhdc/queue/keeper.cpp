// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "queue/keeper.hpp"

#include "base/thread.hpp"

namespace hdc::queue {
namespace {

constexpr int64_t kRetryInterval = 10 * kMillisecond;
constexpr int64_t kSweepInterval = 2 * kSecond;
constexpr uint64_t kPoolNotWorthSweeping = 4 * kMiB;

} // namespace

Result<> Keeper::start()
{
    epoll_ = HDC_TRY(Epoll::create());
    HDC_TRY(epoll_->add(admission_.listener(), kListener, EPOLLIN | EPOLLET));
    HDC_TRY(epoll_->add(admission_.roster().bell(), kRosterBell, EPOLLIN | EPOLLET));
    HDC_TRY(epoll_->add(chores_.fd(), kChores, EPOLLIN | EPOLLET));
    HDC_TRY(watch_new_members());
    thread_ = HDC_TRY(start_thread("hdc-group", [this] { run(); }));
    return {};
}

void Keeper::stop()
{
    if (!thread_.joinable())
        return;
    chores_.request(pool::Chores::stop);
    thread_.join();
}

void Keeper::run()
{
    while (!chores_.due(pool::Chores::stop)) {
        int64_t timeout = kRetryInterval;
        if (catch_up())
            timeout = next_sweep_ns_ ? std::max<int64_t>(next_sweep_ns_ - now_ns(), 0) : -1;
        Deadline deadline(timeout);
        std::ignore = await_readable(epoll_->fd(), deadline);
        take_events();
    }
    reap_before_leaving();
}

void Keeper::take_events()
{
    epoll_event room[kMostSources];
    for (const epoll_event &event : epoll_->ready(room))
        handle(event.data.u64);
}

// A dead member that still had its place would keep the last living one from ending the group.
void Keeper::reap_before_leaving()
{
    try {
        std::ignore = watch_new_members();
    } catch (const std::bad_alloc &) { // NOLINT(bugprone-empty-catch): reap those that are known
    }
    take_events();
    reap_the_dead(Reaper::kPatienceToLeave);
}

void Keeper::handle(uint64_t source)
{
    if (source == kListener) {
        newcomers_wait_ = true;
    } else if (source == kRosterBell) {
        roster_changed_ = true;
    } else if (source != kChores) {
        Peer &peer = peers_[source];
        epoll_->remove(peer.lifeline.get());
        peer.lifeline = {};
        peer.to_reap = true;
    }
}

// False if something has to be tried again soon.
bool Keeper::catch_up()
try {
    const bool reaped = reap_the_dead(0);
    roster_changed_ = roster_changed_ && !watch_new_members();
    newcomers_wait_ = newcomers_wait_ && !admission_.admit_waiting();
    const bool advanced = advance_routes();
    sweep_pool();
    return reaped && advanced && !roster_changed_ && !newcomers_wait_;
} catch (const std::bad_alloc &) {
    return false;
}

// A place is reused only after its last member has been reaped.
Result<> Keeper::watch_new_members()
{
    std::vector<membership::Roster::Lifeline> newcomers =
        HDC_TRY(admission_.roster().read_after(last_serial_));
    for (; !newcomers.empty(); newcomers.pop_back()) {
        membership::Roster::Lifeline &lifeline = newcomers.back();
        if (lifeline.member != admission_.roster().self()) {
            HDC_TRY(epoll_->add(lifeline.pipe.get(), lifeline.member));
            Peer &peer = peers_[lifeline.member];
            if (peer.lifeline)
                epoll_->remove(peer.lifeline.get());
            peer = {.serial = lifeline.serial, .lifeline = std::move(lifeline.pipe)};
        }
        last_serial_ = lifeline.serial;
    }
    return {};
}

// Everybody stirs, whoever reaps, so that no waiter depends on one particular survivor. Everybody
// also takes over the sweeping that the dead may have been doing.
bool Keeper::reap_the_dead(int64_t patience_ns)
{
    bool any = false;
    bool all = true;
    for (MemberId id = 0; id < HDC_MAX_MEMBERS; id++) {
        if (Peer &peer = peers_[id]; peer.to_reap) {
            peer.to_reap = !reaper_.reap(id, peer.serial, Deadline(patience_ns));
            any = true;
            all &= !peer.to_reap;
        }
    }
    if (any) {
        reaper_.stir();
        chores_.keep(pool::Chores::sweep_pool);
    }
    return all;
}

// A route that lacks memory asks again at once, so these runs are spaced out.
bool Keeper::advance_routes()
{
    if (now_ns() >= next_advance_ns_ && chores_.take(pool::Chores::advance_routes)) {
        router_.advance_all();
        next_advance_ns_ = now_ns() + kRetryInterval;
    }
    return !chores_.due(pool::Chores::advance_routes);
}

// The chore stays due while sweeps are scheduled, so that growth costs no wake-up then.
void Keeper::sweep_pool()
{
    const int64_t now = now_ns();
    if (now < next_sweep_ns_ || !chores_.take(pool::Chores::sweep_pool))
        return;
    // Any member's sweep counts for all.
    std::atomic<int64_t> &last_sweep = heap_.last_sweep_ns();
    if (next_sweep_ns_ != 0 && std::abs(now - last_sweep) >= kSweepInterval) {
        last_sweep = now;
        heap_.sweep(pool::Heap::Sweep::idle_spans);
    }
    next_sweep_ns_ = 0;
    if (heap_.committed_bytes() > kPoolNotWorthSweeping) {
        chores_.keep(pool::Chores::sweep_pool);
        next_sweep_ns_ = now + kSweepInterval;
    }
}

} // namespace hdc::queue
