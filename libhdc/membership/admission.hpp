// SPDX-License-Identifier: GPL-2.0 OR MIT
#pragma once

#include "endpoint/claim.hpp"
#include "membership/roster.hpp"

#include <optional>

namespace hdc::membership {

// What a process holds as a member: the shared segment, its entry in the roster and the listening
// socket, on which any member accepts newcomers.
class Admission {
public:
    // Joins the group at `address`, or creates it if a `capacity` is given.
    static Result<Admission> join_or_create(const Address &address, const Segment::Format &format,
                                            std::optional<uint32_t> capacity, Deadline &deadline);
    Admission(Admission &&) = default;
    ~Admission();

    // Ends the group if nobody is left in it.
    void end_if_empty();

    const Address &address() const { return address_; }
    const Segment &segment() const { return segment_; }
    const Roster &roster() const { return roster_; }
    int listener() const { return listener_.get(); }

private:
    Admission(const Address &address, Segment segment, Roster roster, Fd listener)
        : address_(address), segment_(std::move(segment)), roster_(std::move(roster)),
          listener_(std::move(listener)), socket_file_(std::in_place, address)
    {
    }

    static Result<Admission> create(const Address &address, const Segment::Format &format,
                                    uint32_t capacity);
    static Result<Admission> join(const Address &address, const Segment::Format &format,
                                  int64_t timeout_ns, Deadline &deadline);

    Address address_;
    Segment segment_;
    Roster roster_;
    Fd listener_;
    std::optional<SocketFile> socket_file_;
};

} // namespace hdc::membership
