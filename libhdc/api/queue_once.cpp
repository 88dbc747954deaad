// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "api/queue_handles.hpp"

#include <map>
#include <mutex>
#include <string>

using namespace hdc;
using namespace hdc::api;

namespace {

struct Membership {
    hdc_group *group = nullptr;
    Origin origin;
};

std::mutex memberships_mutex;

// The process's membership of that name, which becomes `offered` if there is none.
hdc_group *settle(const char *name, hdc_group *offered)
{
    const ForkBarrier barrier;
    const std::lock_guard lock(memberships_mutex);
    // Never destroyed, since other threads may use the groups during exit.
    static auto &memberships = *new std::map<std::string, Membership>;
    Membership &known = memberships[name];
    if (!known.group || known.origin.inherited())
        known = {offered, Origin()};
    return known.group;
}

} // namespace

int hdc_group_join_once(const char *name, int64_t timeout_ns, hdc_group **out)
{
    return guarded(
        [&]() -> Result<> {
            hdc_group *group = settle(name, nullptr);
            if (!group) {
                // Threads join with no lock held, and all but the first to finish leave again.
                auto joined = HDC_TRY(queue::Group::join(name, {}, Deadline(timeout_ns)));
                const HoldingLock leaving;
                group = settle(name, reinterpret_cast<hdc_group *>(joined.get()));
                if (&unwrap(group) == joined.get())
                    std::ignore = joined.release();
                joined.reset();
            }
            *out = group;
            return {};
        },
        name, out);
}
