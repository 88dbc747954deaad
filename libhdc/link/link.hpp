// SPDX-License-Identifier: GPL-2.0 OR MIT
#pragma once

#include "base/mapping.hpp"
#include "endpoint/connection.hpp"

#include <atomic>
#include <hdc/hdc.h>
#include <memory>

namespace hdc {

// Each end writes one region and maps the other's read-only. A region starts with a front, which is
// always mapped, and the rest is bulk, mapped on demand. Memory reads as zero until it is written.
constexpr size_t kFrontSize = 320 * kKiB;

// The start of the front is the link's own.
constexpr size_t kLinkHeaderSize = 128;

enum class Side { own, peer };

// The first bell also makes the link's descriptor readable.
enum class Bell { descriptor, room };

// Gives a session its memory, its doorbells and news of its peer. After establish(), one thread at
// a time may call the functions that concern one side or one bell, and any thread the rest.
class Link {
public:
    // The connecting end creates a link and passes offer() to the accepting end, which joins it.
    // `wanted` may leave the choice open. Both fail with ENODEV if the back end cannot be had, and
    // join with EPROTO for a bad offer.
    static Result<std::unique_ptr<Link>> create(hdc_backend wanted, size_t bulk_size);
    static Result<std::unique_ptr<Link>> join(hdc_backend wanted, hdc_backend offered, Fd offer,
                                              size_t bulk_size);

    // Whether an end can have what it wants.
    static Result<> check(hdc_backend wanted);

    // What an accepting end asks for after ENODEV, and whether the connecting end can offer that.
    static hdc_backend counteroffer(hdc_backend wanted);
    bool can_switch_to(hdc_backend asked_for, hdc_backend wanted) const;

    virtual ~Link() = default;

    virtual hdc_backend backend() const = 0; // to tell the peer and the user
    virtual int offer() const = 0;
    virtual Result<> map_fronts() = 0;

    // Ends the handshake. The link takes the socket if it needs it.
    virtual void establish(Connection &connection) = 0;

    uint64_t id() const { return id_; }
    std::byte *front(Side side) const { return memory(side).front.data(); }

    // Null until map_bulk() has succeeded.
    std::byte *bulk(Side side) const { return memory(side).bulk.data(); }
    Result<> map_bulk(Side side, size_t size);

    // Whole pages of the own front or bulk.
    virtual Result<> commit(std::byte *start, size_t size) = 0;
    virtual void discard(std::byte *start, size_t size) = 0;

    virtual void ring(Bell bell) = 0;

    // A mark stands for the rings so far. wait() returns at a later one, when either end has gone,
    // or for no reason. Before waiting on the descriptor's bell, clear its mark.
    virtual uint32_t mark(Bell bell) = 0;
    virtual Result<> wait(Bell bell, uint32_t mark, Deadline &deadline) = 0;

    // Makes the descriptor unreadable, but for rings after the mark.
    virtual void clear(uint32_t mark) = 0;

    // Keeps rings from piling up on a descriptor that has to stay readable.
    virtual void thin(uint32_t /*mark*/) {}

    virtual int fd() = 0;

    // Nonzero once the peer is known to have closed or died. It may lag until the next probe().
    const std::atomic<uint32_t> &peer_gone() const { return *peer_gone_; }
    virtual void probe() {}

    // Tells the peer, and wakes this end's waiters for good. The memory stays.
    virtual void hang_up() = 0;

    // Closes the descriptor ahead of the destructor, so that a close can time it apart.
    virtual void release() = 0;

protected:
    struct Memory {
        Mapping front;
        Mapping bulk;
    };

    static Mapping::Access access(Side side)
    {
        return side == Side::own ? Mapping::Access::write : Mapping::Access::read;
    }

    virtual Result<Mapping> make_bulk_mapping(Side side, size_t size) = 0;

    Memory &memory(Side side) { return memory_[static_cast<int>(side)]; }
    const Memory &memory(Side side) const { return memory_[static_cast<int>(side)]; }

    uint64_t id_ = 0;
    const std::atomic<uint32_t> *peer_gone_ = nullptr;

private:
    Memory memory_[2];
};

} // namespace hdc
