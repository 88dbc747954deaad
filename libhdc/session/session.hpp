// SPDX-License-Identifier: GPL-2.0 OR MIT
#pragma once

#include "session/receiver.hpp"
#include "session/sender.hpp"

namespace hdc {

// One end of a session. Any thread may call it, until one destroys it.
class Session {
    alignas(kFalseSharingRange) Channel channel_; // first, since both directions are made from it

public:
    // What the handshake has settled.
    struct Parameters {
        Settings settings;
        const char *name;
        ucred peer;
        bool accepted;
        uint64_t slot_size = 0; // of a mailbox
    };

    // What a completion queue wants to be woken for.
    struct Interest {
        bool message;
        bool room;
        bool end;
    };

    // Maps a new link's fronts and commits the control page, unless that has been done.
    static Result<> prepare(Link &link);

    Session(std::unique_ptr<Link> prepared, const Parameters &parameters);

    // Ends the handshake, completes the control page, and fires the probe of the connect or accept.
    template <class Stopwatch>
    void establish(Connection &connection, Stopwatch &stopwatch)
    {
        channel_.link->establish(connection);
        stopwatch.lap(stopwatch.handshake);
        copy_counters(channel_.own.open, stopwatch.timing());
        channel_.own.info = channel_.info;
        channel_.own.magic.store(Control::kMagic, std::memory_order_release);
        stopwatch.report({info().id, info().name});
    }

    const Origin &origin() const { return channel_.origin; }
    const hdc_session_info &info() const { return channel_.info; }
    hdc_wait_policy wait_policy() const { return channel_.settings.wait_policy; }
    hdc_session_stats stats() const;
    hdc_anticipation anticipation() const;

    // As in Channel. Only check_alive() asks the kernel.
    int state() const { return channel_.state(); }
    Failure failure(int state) { return channel_.failure(state); }
    Failure protocol_error(const char *what) { return channel_.protocol_error(what); }
    Result<> check_alive();

    // The descriptors for event loops, and hdc_session_poll().
    Result<int> fd();
    Result<int> room_fd();
    Result<unsigned> poll(unsigned wanted);

    // For a completion queue, which watches bell_fd() by edge. The rest is as in Waitable.
    ObserverSlot &observer() { return channel_.observer; }
    int bell_fd() { return channel_.link->fd(); }
    int64_t arm(Interest interest);
    Spin spin_kind() { return channel_.spin_kind(); }
    int64_t peer_rung_at() const { return channel_.peer.data_rung_at; }
    hdc_anticipation_stats &receive_anticipation() { return channel_.own.anticipation.recv; }

    // Gives back all the memory that is not in use, or what is due; see Direction.
    void trim();
    int64_t trim_if_due() { return sender.trim_session_if_due(); }

    void shut_down();

    // For a signal handler that has interrupted a call and goes on to exit. It takes no lock.
    void announce_close();

    // In a forked child this does nothing, since another thread may have been changing the session.
    static void close(Session *session);

    Sender sender;
    Receiver receiver;
    const uint64_t slot_size;

private:
    bool notify_close();

    std::optional<Registration> registration_{std::in_place, channel_};
};

struct SessionCloser {
    void operator()(Session *session) const { Session::close(session); }
};

using OwnedSession = std::unique_ptr<Session, SessionCloser>;

} // namespace hdc
