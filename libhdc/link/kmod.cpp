// SPDX-License-Identifier: GPL-2.0 OR MIT
// The link through the module: one open file of /dev/hdc is this end of the session.
#include "base/sleep.hpp"
#include "link/backends.hpp"
#include "uapi/hdc.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

namespace hdc {
namespace {

constexpr uint32_t bell_number(Bell bell)
{
    return bell == Bell::descriptor ? HDC_BELL_DATA : HDC_BELL_ROOM;
}

Failure module_failure(const char *action)
{
    if (errno == EDQUOT)
        return fail(EDQUOT, "cannot %s: this user has reached the hdc module's quota", action);
    return fail_system(action);
}

class KmodLink final : public Link {
public:
    KmodLink(Fd device, uint64_t unique, Fd ticket = {})
        : device_(std::move(device)), ticket_(std::move(ticket))
    {
        id_ = unique;
    }

    ~KmodLink() override { hang_up(); }

    hdc_backend backend() const override { return HDC_BACKEND_KMOD; }
    int offer() const override { return ticket_.get(); }

    Result<> map_fronts() override
    {
        ticket_ = Fd();
        status_ = HDC_TRY(
            Mapping::create(device_.get(), HDC_MMAP_STATUS, page_size(), Mapping::Access::read));
        static_assert(HDC_END_OPEN == 0);
        peer_gone_ = &status_word(offsetof(hdc_status_page, peer_state));
        for (const Side side : {Side::own, Side::peer})
            memory(side).front = HDC_TRY(map(side, 0, kFrontSize));
        return {};
    }

    void establish(Connection &) override {}

    Result<> commit(std::byte *start, size_t size) override
    {
        hdc_range_args pages = range(start, size);
        if (ioctl(device_.get(), HDC_IOC_COMMIT, &pages) < 0)
            return module_failure("commit shared memory");
        return populate_for_writing(start, size);
    }

    void discard(std::byte *start, size_t size) override
    {
        hdc_range_args pages = range(start, size);
        ioctl(device_.get(), HDC_IOC_DISCARD, &pages);
    }

    // It fails only if the peer has gone, which the status page shows.
    void ring(Bell bell) override
    {
        hdc_ring_args request{.bell = bell_number(bell), .flags = 0};
        ioctl(device_.get(), HDC_IOC_RING, &request);
    }

    uint32_t mark(Bell bell) override
    {
        return status_word(offsetof(hdc_status_page, rings) + bell_number(bell) * sizeof(uint32_t))
            .load(std::memory_order_acquire);
    }

    Result<> wait(Bell bell, uint32_t mark, Deadline &deadline) override
    {
        hdc_wait_args request{};
        request.deadline_ns = deadline.unlimited() ? HDC_DEADLINE_NEVER : deadline.monotonic_ns();
        request.bell = bell_number(bell);
        request.seen = mark;
        const long address = reinterpret_cast<long>(&request);
        if (cancellable_syscall(SYS_ioctl, device_.get(), HDC_IOC_WAIT, address) == 0 ||
            errno == ETIMEDOUT)
            return {};
        return errno == EINTR ? interrupted() : fail_system("wait in the module");
    }

    // A wait takes the mark itself, so only a descriptor that somebody polls needs this.
    void clear(uint32_t mark) override
    {
        if (mark == acknowledged_ || !watched_.load(std::memory_order_relaxed))
            return;
        hdc_wait_args request{};
        request.bell = HDC_BELL_DATA;
        request.seen = acknowledged_ = mark;
        ioctl(device_.get(), HDC_IOC_ACK, &request);
    }

    int fd() override
    {
        watched_.store(true, std::memory_order_relaxed);
        return device_.get();
    }

    void hang_up() override
    {
        if (!hung_up_.exchange(true))
            ioctl(device_.get(), HDC_IOC_CLOSE, 0);
    }

    void release() override { device_ = Fd(); }

private:
    Result<Mapping> map(Side side, size_t offset, size_t size) const
    {
        const uint64_t region = side == Side::own ? HDC_MMAP_OWN : HDC_MMAP_PEER;
        return Mapping::create(device_.get(), region + offset, size, access(side));
    }

    Result<Mapping> make_bulk_mapping(Side side, size_t size) override
    {
        return map(side, kFrontSize, size);
    }

    hdc_range_args range(const std::byte *start, size_t size) const
    {
        const uintptr_t in_front =
            reinterpret_cast<uintptr_t>(start) - reinterpret_cast<uintptr_t>(front(Side::own));
        hdc_range_args pages{};
        pages.offset = in_front < kFrontSize ? in_front : kFrontSize + (start - bulk(Side::own));
        pages.size = size;
        return pages;
    }

    const std::atomic<uint32_t> &status_word(size_t offset) const
    {
        return *reinterpret_cast<const std::atomic<uint32_t> *>(status_.data() + offset);
    }

    Fd device_;
    Fd ticket_;
    Mapping status_;
    uint32_t acknowledged_ = 0;
    std::atomic<bool> watched_ = false;
    std::atomic<bool> hung_up_ = false;
};

Result<Fd> open_device()
{
    auto device = Fd::create("open " HDC_DEVICE_PATH,
                             [] { return open(HDC_DEVICE_PATH, O_RDWR | O_CLOEXEC); });
    if (failed_with(device, EMFILE) || failed_with(device, ENFILE) || failed_with(device, ENOMEM))
        return device;
    if (!device)
        return fail_plainly(ENODEV, error_message());
    hdc_info_args info{};
    if (ioctl(device->get(), HDC_IOC_INFO, &info) < 0 || info.abi_version != HDC_ABI_VERSION)
        return fail(ENODEV, "the module has ABI version %u and the library needs version %d",
                    info.abi_version, HDC_ABI_VERSION);
    return device;
}

} // namespace

Result<> check_module()
{
    HDC_TRY(open_device());
    return {};
}

Result<std::unique_ptr<Link>> create_kmod_link(size_t region_size)
{
    Fd device = HDC_TRY(open_device());
    hdc_open_args request{};
    request.region_size = region_size;
    if (ioctl(device.get(), HDC_IOC_CREATE, &request) < 0)
        return module_failure("create a session");
    Fd ticket = HDC_TRY(Fd::create("get a ticket to the session",
                                   [&] { return ioctl(device.get(), HDC_IOC_INVITE, 0); }));
    return std::make_unique<KmodLink>(std::move(device), request.unique, std::move(ticket));
}

Result<std::unique_ptr<Link>> join_kmod_link(const Fd &offer, size_t region_size)
{
    Fd device = HDC_TRY(open_device());
    hdc_open_args request{};
    request.ticket_fd = offer.get();
    if (ioctl(device.get(), HDC_IOC_ATTACH, &request) < 0) {
        if (errno == EDQUOT || errno == ENOMEM)
            return module_failure("attach to a session");
        return fail(EPROTO, "cannot attach to the descriptor that the client passed: %m");
    }
    if (request.region_size != region_size)
        return fail(EPROTO, "the client's session is not of the size that it announced");
    return std::make_unique<KmodLink>(std::move(device), request.unique);
}

} // namespace hdc
