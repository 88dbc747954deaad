// SPDX-License-Identifier: GPL-2.0 OR MIT
#pragma once

#include "link/link.hpp"

namespace hdc {

Result<> check_module();
Result<std::unique_ptr<Link>> create_kmod_link(size_t bulk_size, handshake::Offer &offer);
Result<std::unique_ptr<Link>> join_kmod_link(const handshake::Offer &offer, size_t bulk_size);

Result<std::unique_ptr<Link>> create_memfd_link(size_t bulk_size);
Result<std::unique_ptr<Link>> join_memfd_link(Fd file, size_t bulk_size);

} // namespace hdc
