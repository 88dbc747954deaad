// SPDX-License-Identifier: GPL-2.0 OR MIT
#pragma once

#include "base/epoll.hpp"
#include "endpoint/connection.hpp"
#include "membership/admission.hpp"

namespace hdc::membership {

// A member's side of admission, which welcome.hpp describes. No call waits, so a silent newcomer
// holds up nobody. One whose connection is dropped starts over. For one thread.
class Newcomers {
public:
    // Set in the epoll keys of the connections.
    static constexpr uint64_t kKeyMark = uint64_t{1} << 63;

    Newcomers(const Admission &admission, const Epoll &epoll) : admission_(admission), epoll_(epoll)
    {
    }

    // Welcomes those who have connected. False if some may be left.
    bool accept_pending();

    // Call when a connection is readable.
    void serve(uint64_t key);

    // Frees a descriptor, if a newcomer has kept silent for long.
    void drop_one_silent();

private:
    struct Newcomer {
        Connection connection;
        uint64_t last_serial; // of the roster when it was welcomed
        int64_t welcomed_ns;
    };

    static uint64_t key_of(const Connection &connection) { return kKeyMark | connection.fd(); }

    void welcome(Fd socket);
    void drop(std::vector<Newcomer>::iterator newcomer);

    const Admission &admission_;
    const Epoll &epoll_;
    std::vector<Newcomer> waiting_; // oldest first
};

} // namespace hdc::membership
