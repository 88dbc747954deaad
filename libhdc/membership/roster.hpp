// SPDX-License-Identifier: GPL-2.0 OR MIT
#pragma once

#include "membership/segment.hpp"

#include <vector>

namespace hdc::membership {

// How members learn of a death. Each holds the only write end of a pipe, its lifeline, which hangs
// up when it dies or calls exec, whatever its namespace or user. The read ends travel in one
// message that stays queued on a socket pair which all share, and whoever peeks at it gets copies.
class Roster {
public:
    struct Lifeline {
        MemberId member;
        uint64_t serial;
        Fd pipe;
    };

    struct Board {
        Fd in;
        Fd out;

        static Result<Board> create();
    };

    // Takes a vacant place. Fails with ECANCELED if the last member has left meanwhile.
    static Result<Roster> enrol(const Segment &segment, Board board, Deadline &deadline);

    // The members that enrolled after the one with this serial, newest first.
    Result<std::vector<Lifeline>> read_after(uint64_t serial) const;

    MemberId self() const { return self_; }
    uint64_t serial() const { return serial_; }
    const Board &board() const { return board_; }

    // Is written, and never read, after each change: watch it edge-triggered.
    int bell() const { return bell_.get(); }

private:
    explicit Roster(Board board) : board_(std::move(board)) {}

    Result<std::vector<Lifeline>> read_after(uint64_t serial, Fd &bell) const;
    Result<> post(const std::vector<Lifeline> &lifelines) const;

    Board board_;
    Fd bell_;
    Fd own_lifeline_;
    MemberId self_ = 0;
    uint64_t serial_ = 0;
};

} // namespace hdc::membership
