// SPDX-License-Identifier: GPL-2.0 OR MIT
#pragma once

#include "session/receiver.hpp"
#include "session/sender.hpp"

namespace hdc {

// One end of a session. Any thread may call it, until one destroys it.
class Session {
public:
    // What the handshake has settled.
    struct Parameters {
        Settings settings;
        const char *name;
        ucred peer;
        bool accepted;
    };

    // Maps a new link's fronts and commits the control page.
    static Result<> prepare(Link &link);

    Session(std::unique_ptr<Link> prepared, const Parameters &parameters);

    // Completes the control page, and fires the probe of the connect or accept.
    template <class Timer>
    void opened(const Timer &stopwatch)
    {
        copy_counters(channel.own.open, stopwatch.timing());
        channel.own.info = channel.info;
        channel.own.magic.store(Control::kMagic, std::memory_order_release);
        stopwatch.report({channel.info.id, channel.info.name});
    }

    // Takes and returns bits of hdc_ready. With `arm`, each wanted bit that is not returned makes
    // the descriptor readable once it holds.
    unsigned poll(unsigned wanted, bool arm);

    Result<> check_alive();
    hdc_session_stats stats() const;
    void shut_down();

    // In a forked child this does nothing, since another thread may have been changing the session.
    static void close(Session *session);

    alignas(kFalseSharingRange) Channel channel;
    Sender sender;
    Receiver receiver;

private:
    bool notify_close();
};

struct SessionCloser {
    void operator()(Session *session) const { Session::close(session); }
};

using OwnedSession = std::unique_ptr<Session, SessionCloser>;

} // namespace hdc
