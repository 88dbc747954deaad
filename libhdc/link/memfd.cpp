// SPDX-License-Identifier: GPL-2.0 OR MIT
// The link without the module: one sealed memfd holds both regions, and the handshake's socket
// stays on as the doorbell and as the sign of life.
#include "base/memfd.hpp"
#include "base/holes.hpp"
#include "base/sleep.hpp"
#include "link/backends.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/stat.h>

namespace hdc {
namespace {

// A futex cannot be awaited together with a socket, so a wait for room looks up this often.
constexpr int64_t kDeathCheckInterval = 10 * kMillisecond;

// An honest peer leaves only a few rings in the socket.
constexpr size_t kMostRingsAtOnce = 256;

class MemfdLink final : public Link {
public:
    MemfdLink(Fd file, const struct stat &facts, size_t bulk_size, bool accepted)
        : Link(facts.st_ino, bulk_size), file_(std::move(file)), region_size_(facts.st_size / 2),
          accepted_(accepted)
    {
        peer_gone_ = &hung_up_;
    }

    hdc_backend backend() const override { return HDC_BACKEND_MEMFD; }
    int memory_for_peer() const override { return file_.get(); }

    // Each front takes one more page along, for anchors_. The client's region is first.
    Result<> map_fronts() override
    {
        for (const Side side : {Side::own, Side::peer}) {
            const size_t offset = (side == Side::own) == accepted_ ? region_size_ : 0;
            front_mapping(side) = HDC_TRY(
                Mapping::create(file_.get(), offset, front_size() + page_size(), access(side)));
        }
        return {};
    }

    void establish(Connection &connection) override
    {
        file_ = Fd();
        socket_ = connection.release();
    }

    Result<Mapping> map_bulk(Side side, size_t offset, size_t size) override
    {
        Mapping &anchor = anchors_[std::to_underlying(side)];
        if (!anchor.data())
            anchor = front_mapping(side).split(front_size());
        const size_t gap = kBulkOffset - front_size() - page_size() + offset;
        Mapping part = HDC_TRY(anchor.map_beyond(gap, size));
        if (side == Side::peer && is_mostly_holes(part))
            return fail_plainly(EPROTO, "the peer has not committed that memory");
        HDC_TRY(part.lock_if_asked());
        return part;
    }

    void discard(size_t, std::span<std::byte> pages) override
    {
        madvise(pages.data(), pages.size(), MADV_REMOVE);
    }

    void ring(Bell bell) override
    {
        if (bell == Bell::room) {
            room_rings(Side::own).fetch_add(1, std::memory_order_release);
            futex_wake_all(room_rings(Side::own));
            return;
        }
        const NoCancel no_cancel;
        if (send(socket_.get(), "", 1, MSG_DONTWAIT | MSG_NOSIGNAL) < 0)
            probe();
    }

    uint32_t mark(Bell bell) override
    {
        if (bell == Bell::room)
            return room_rings(Side::peer).load(std::memory_order_acquire);
        return read_rings(kMostRingsAtOnce, MSG_PEEK);
    }

    Result<> wait(Bell bell, uint32_t mark, Deadline &deadline) override
    {
        if (bell == Bell::descriptor)
            return look(POLLIN, deadline);
        waited_for_room_.store(true);
        Deadline soon(std::min(deadline.remaining_ns(), kDeathCheckInterval));
        HDC_TRY(futex_wait(room_rings(Side::peer), mark, soon));
        if (this->mark(bell) == mark)
            probe();
        return {};
    }

    void clear(uint32_t mark) override
    {
        if (mark == 0)
            return;
        read_rings(mark, 0);
        // A hang-up behind those rings has already spent its edge.
        if (watched_.load(std::memory_order_relaxed))
            probe();
    }

    void thin(uint32_t mark) override
    {
        if (mark > 1)
            read_rings(mark - 1, 0);
    }

    int fd() override
    {
        watched_.store(true, std::memory_order_relaxed);
        return socket_.get();
    }

    void probe() override
    {
        Deadline at_once(0);
        std::ignore = look(0, at_once);
    }

    void hang_up() override
    {
        shutdown(socket_.get(), SHUT_RDWR);
        if (waited_for_room_.load())
            futex_wake_all(room_rings(Side::peer));
    }

    void release() override { socket_ = Fd(); }

private:
    std::atomic<uint32_t> &room_rings(Side side) const
    {
        return *reinterpret_cast<std::atomic<uint32_t> *>(front(side));
    }

    uint32_t read_rings(size_t most, int flags)
    {
        const NoCancel no_cancel;
        char rings[kMostRingsAtOnce];
        const ssize_t count = recv(socket_.get(), rings, most, flags | MSG_DONTWAIT);
        if (count == 0 || (count < 0 && errno == ECONNRESET))
            hung_up_.store(1, std::memory_order_release);
        return count > 0 ? static_cast<uint32_t>(count) : 0;
    }

    Result<> look(short events, Deadline &deadline)
    {
        pollfd watched{socket_.get(), static_cast<short>(events | POLLRDHUP), 0};
        HDC_TRY(poll_until({&watched, 1}, deadline));
        if (watched.revents & ~POLLIN)
            hung_up_.store(1, std::memory_order_release);
        return {};
    }

    Fd file_;
    Fd socket_;
    size_t region_size_;
    bool accepted_;

    // One page of each region. The bulk is mapped from these, so an end need not keep the memfd
    // open.
    Mapping anchors_[2];
    std::atomic<bool> watched_ = false;
    std::atomic<bool> waited_for_room_ = false;
    std::atomic<uint32_t> hung_up_ = 0;
};

Result<std::unique_ptr<Link>> link_over(Fd file, size_t bulk_size, bool accepted)
{
    struct stat facts{};
    const bool known = fstat(file.get(), &facts) == 0;
    const size_t region_size = facts.st_size / 2;
    if (!known || region_size < kBulkOffset || region_size % kLargestPage != 0 ||
        (!accepted && !is_sealed_memfd(file, facts.st_size)))
        return fail(EPROTO, "the listener passed something other than a session's sealed memfd");
    return std::make_unique<MemfdLink>(std::move(file), facts,
                                       std::min(bulk_size, region_size - kBulkOffset), accepted);
}

} // namespace

Result<std::unique_ptr<Link>> create_memfd_link(size_t bulk_size)
{
    const size_t allowed = soft_limit(RLIMIT_FSIZE) / 2 / kLargestPage * kLargestPage;
    const size_t region_size = std::clamp(allowed, kBulkOffset, kBulkOffset + bulk_size);
    return link_over(HDC_TRY(create_sealed_memfd("hdc", 2 * region_size)), bulk_size, true);
}

Result<std::unique_ptr<Link>> join_memfd_link(Fd file, size_t bulk_size)
{
    return link_over(std::move(file), bulk_size, false);
}

} // namespace hdc
