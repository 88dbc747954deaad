// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "link/link.hpp"

#include "link/backends.hpp"

namespace hdc {

Result<std::unique_ptr<Link>> Link::create(hdc_backend wanted, size_t bulk_size)
{
    const size_t region_size = kFrontSize + bulk_size;
    if (wanted != HDC_BACKEND_MEMFD) {
        auto link = create_kmod_link(region_size);
        if (wanted == HDC_BACKEND_KMOD || !failed_with(link, ENODEV))
            return link;
    }
    return create_memfd_link(region_size);
}

Result<std::unique_ptr<Link>> Link::join(hdc_backend wanted, hdc_backend offered, Fd offer,
                                         size_t bulk_size)
{
    if (wanted != HDC_BACKEND_AUTO && wanted != offered)
        return fail_plainly(ENODEV, "the client offered the other back end");
    const size_t region_size = kFrontSize + bulk_size;
    return offered == HDC_BACKEND_KMOD ? join_kmod_link(offer, region_size)
                                       : join_memfd_link(std::move(offer), region_size);
}

Result<> Link::check(hdc_backend wanted)
{
    return wanted == HDC_BACKEND_KMOD ? check_module() : Result<>();
}

hdc_backend Link::counteroffer(hdc_backend wanted)
{
    return wanted == HDC_BACKEND_KMOD ? HDC_BACKEND_KMOD : HDC_BACKEND_MEMFD;
}

bool Link::can_switch_to(hdc_backend asked_for, hdc_backend wanted) const
{
    return wanted == HDC_BACKEND_AUTO && asked_for == HDC_BACKEND_MEMFD && backend() != asked_for;
}

Result<> Link::map_bulk(Side side, size_t size)
{
    if (!bulk(side))
        memory(side).bulk = HDC_TRY(make_bulk_mapping(side, size));
    return {};
}

} // namespace hdc
