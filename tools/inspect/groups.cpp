// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "tools/inspect/groups.hpp"

namespace hdcctl {

std::vector<SeenGroup> find_groups(const std::vector<SeenListener> &, const Selection &)
{
    return {};
}

} // namespace hdcctl
