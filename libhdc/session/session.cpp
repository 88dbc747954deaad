// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "session/session.hpp"

#include <cstdio>

namespace hdc {
namespace {

hdc_session_info describe(const Link &link, const Session::Parameters &parameters)
{
    hdc_session_info info{};
    info.id = link.id();
    info.max_message_size = parameters.settings.max_message_size;
    info.backend = link.backend();
    info.priority = parameters.settings.priority;
    info.accepted = parameters.accepted;
    info.peer = {parameters.peer.pid, parameters.peer.uid, parameters.peer.gid};
    std::strncpy(info.name, parameters.name, HDC_NAME_MAX);
    return info;
}

Channel make_channel(std::unique_ptr<Link> link, const Session::Parameters &parameters)
{
    const hdc_session_info info = describe(*link, parameters);
    return {std::move(link), parameters.settings, info};
}

void copy_end_stats(hdc_end_stats &to, const Control &from)
{
    copy_counters(to.send, from.send);
    copy_counters(to.recv, from.recv);
    copy_counters(to.open, from.open);
}

} // namespace

Result<> Session::prepare(Link &link)
{
    HDC_TRY(link.map_fronts());
    return link.commit(link.front(Side::own), page_size());
}

Session::Session(std::unique_ptr<Link> prepared, const Parameters &parameters)
    : channel(make_channel(std::move(prepared), parameters)), sender(channel), receiver(channel)
{
}

unsigned Session::poll(unsigned wanted, bool arm)
{
    // Arming the receiver clears the descriptor of old rings for room too, so it comes first.
    const bool can_receive = receiver.ready(arm);
    const bool can_send = (wanted & HDC_READY_SEND) && sender.ready(arm);
    // An unread message keeps the descriptor from being cleared, and a full one gives no more
    // edges.
    if (arm && can_receive && (wanted & HDC_READY_SEND) && !can_send)
        receiver.thin_rings();
    return wanted & ((can_receive ? HDC_READY_RECV : 0) | (can_send ? HDC_READY_SEND : 0));
}

Result<> Session::check_alive()
{
    channel.link->probe();
    if (const int state = channel.state())
        return channel.failure(state);
    return {};
}

hdc_session_stats Session::stats() const
{
    hdc_session_stats both;
    copy_end_stats(both.own, channel.own);
    copy_end_stats(both.peer, channel.peer);
    return both;
}

// The peer takes the flag to mean that no message follows, so sends in progress finish first.
bool Session::notify_close()
{
    if (!channel.end(ESHUTDOWN))
        return false;
    sender.drain();
    receiver.close();
    return true;
}

void Session::shut_down()
{
    if (notify_close())
        channel.link->hang_up();
}

void Session::close(Session *session)
{
    if (!session || session->channel.origin.inherited())
        return;
    trace::Stopwatch<HDC_OP_CLOSE> stopwatch;
    const hdc_session_info info = session->channel.info;
    session->channel.observer.clear();
    const bool was_open = session->notify_close();
    stopwatch.lap(stopwatch.notify);
    if (was_open)
        session->channel.link->hang_up();
    stopwatch.lap(stopwatch.wake);
    session->channel.link->release();
    stopwatch.lap(stopwatch.release);
    delete session;
    stopwatch.lap(stopwatch.unmap);
    stopwatch.report({info.id, info.name});
}

} // namespace hdc
