// SPDX-License-Identifier: GPL-2.0 OR MIT
// The link without the module: one sealed memfd holds both regions, and the handshake's socket
// stays on as the doorbell and as the sign of life.
#include "base/memfd.hpp"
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
    MemfdLink(Fd file, uint64_t inode, size_t region_size, bool creator)
        : file_(std::move(file)), region_size_(region_size), creator_(creator)
    {
        id_ = inode;
        peer_gone_ = &hung_up_;
    }

    hdc_backend backend() const override { return HDC_BACKEND_MEMFD; }
    int offer() const override { return file_.get(); }

    // Each front takes the first page of the bulk along, from which the rest is grown later.
    Result<> map_fronts() override
    {
        for (const Side side : {Side::own, Side::peer}) {
            const size_t offset = (side == Side::own) == creator_ ? 0 : region_size_;
            memory(side).front = HDC_TRY(
                Mapping::create(file_.get(), offset, kFrontSize + page_size(), access(side)));
        }
        file_ = Fd();
        return {};
    }

    void establish(Connection &connection) override { socket_ = connection.release(); }

    Result<> commit(std::byte *start, size_t size) override
    {
        return populate_for_writing(start, size);
    }

    void discard(std::byte *start, size_t size) override { madvise(start, size, MADV_REMOVE); }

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
    Result<Mapping> make_bulk_mapping(Side side, size_t size) override
    {
        return memory(side).front.split(kFrontSize).map_beyond(0, size);
    }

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
    bool creator_;
    std::atomic<bool> watched_ = false;
    std::atomic<bool> waited_for_room_ = false;
    std::atomic<uint32_t> hung_up_ = 0;
};

Result<std::unique_ptr<Link>> link_over(Fd file, size_t region_size, bool creator)
{
    struct stat facts{};
    if (fstat(file.get(), &facts) < 0)
        return fail_system("identify a memfd");
    return std::make_unique<MemfdLink>(std::move(file), facts.st_ino, region_size, creator);
}

} // namespace

Result<std::unique_ptr<Link>> create_memfd_link(size_t region_size)
{
    Fd file = HDC_TRY(create_sealed_memfd("hdc", 2 * region_size));
    return link_over(std::move(file), region_size, true);
}

Result<std::unique_ptr<Link>> join_memfd_link(Fd offer, size_t region_size)
{
    if (!is_sealed_memfd(offer, 2 * region_size))
        return fail(EPROTO, "the client passed something other than a session's sealed memfd");
    return link_over(std::move(offer), region_size, false);
}

} // namespace hdc
