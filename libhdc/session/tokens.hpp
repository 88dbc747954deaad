// SPDX-License-Identifier: GPL-2.0 OR MIT
#pragma once

#include <cstdint>
#include <hdc/hdc.h>

namespace hdc {

// Names loans and views to the user. A token holds its table index and is not issued twice, so a
// stale one is refused; those of different sessions lie far apart.
class Tokens {
public:
    explicit Tokens(uint64_t session_id) : last_((session_id + 1) * 0x9e3779b97f4a7c15) {}

    // Never 0.
    uint64_t issue(size_t index) { return ++last_ * HDC_MAX_BLOCKS | index | 1ULL << 63; }

    static size_t index_of(uint64_t token) { return token % HDC_MAX_BLOCKS; }

private:
    uint64_t last_;
};

} // namespace hdc
