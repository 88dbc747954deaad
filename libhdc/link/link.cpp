// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "link/link.hpp"

#include "link/backends.hpp"

namespace hdc {

Result<std::unique_ptr<Link>> Link::create(hdc_backend backend, size_t bulk_size)
{
    const size_t region_size = kFrontSize + bulk_size;
    return backend == HDC_BACKEND_KMOD ? create_kmod_link(region_size)
                                       : create_memfd_link(region_size);
}

Result<std::unique_ptr<Link>> Link::join(hdc_backend backend, Fd offer, size_t bulk_size)
{
    const size_t region_size = kFrontSize + bulk_size;
    return backend == HDC_BACKEND_KMOD ? join_kmod_link(offer, region_size)
                                       : join_memfd_link(std::move(offer), region_size);
}

Result<> Link::map_bulk(Side side, size_t size)
{
    if (!bulk(side))
        memory(side).bulk = HDC_TRY(make_bulk_mapping(side, size));
    return {};
}

} // namespace hdc
