// SPDX-License-Identifier: GPL-2.0 OR MIT
#pragma once

#include <cstring>

namespace hdc::ascend {

// A C caller may pass any number for an enum, and C++ may not read one that is out of its range.
template <class Enum>
unsigned number_of(const Enum &value)
{
    static_assert(sizeof value == sizeof(unsigned));
    unsigned number;
    std::memcpy(&number, &value, sizeof number);
    return number;
}

} // namespace hdc::ascend
