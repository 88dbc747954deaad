// SPDX-License-Identifier: GPL-2.0 OR MIT
#pragma once

#include "endpoint/claim.hpp"
#include "queue/roster.hpp"

#include <optional>

namespace hdc::queue {

// A member's share in a group: its memory, its place on the roster and the socket on which any
// member admits newcomers.
class Admission {
public:
    // Joins the group at `address`, or founds it.
    static Result<Admission> enter(const Address &address, const hdc_group_options &options,
                                   Deadline &deadline);
    Admission(Admission &&) = default;
    ~Admission();

    // Welcomes those who wait, asking nothing of them. False if some may be left.
    bool admit_waiting() const;

    // Ends the group if nobody is left in it.
    void dissolve_if_empty();

    const Address &address() const { return address_; }
    const Memory &memory() const { return memory_; }
    const Roster &roster() const { return roster_; }
    int listener() const { return listener_.get(); }

private:
    Admission(const Address &address, Memory memory, Roster roster, Fd listener)
        : address_(address), memory_(std::move(memory)), roster_(std::move(roster)),
          listener_(std::move(listener)), file_(std::in_place, address)
    {
    }

    static Result<Admission> found(const Address &address, const hdc_group_options &options);
    static Result<Admission> apply(const Address &address, int64_t patience_ns, Deadline &deadline);
    void welcome(Fd socket) const;

    Address address_;
    Memory memory_;
    Roster roster_;
    Fd listener_;
    std::optional<SocketFile> file_;
};

} // namespace hdc::queue
