// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "queue/grants.hpp"

#include "membership/identity.hpp"

namespace hdc::queue {
namespace {

bool is_obsolete(const Root &root, const Grant &grant)
{
    for (const Member &member : root.members)
        if (member.serial != 0 && member.identity == grant.identity)
            return false;
    const Result<uint64_t> now = membership::identify(grant.pid);
    return now ? *now != grant.identity : failed_with(now, ESRCH);
}

} // namespace

uint32_t rights_of(const QueueRecord &record, uint64_t identity)
{
    for (const Grant &grant : std::span(record.grants, record.grant_count))
        if (grant.identity == identity)
            return record.everyone | grant.rights;
    return record.everyone;
}

Result<> add_grant(const Root &root, QueueRecord &record, pid_t pid, uint64_t identity,
                   uint32_t rights)
{
    const std::span used(record.grants, record.grant_count);
    for (Grant &grant : used) {
        if (grant.identity == identity) {
            grant.rights |= rights;
            return {};
        }
    }

    Grant *vacant = used.data() + used.size();
    if (used.size() == QueueRecord::kMaxGrants) {
        const auto found = std::ranges::find_if(
            used, [&](const Grant &grant) { return is_obsolete(root, grant); });
        if (found == used.end())
            return fail(ENOSPC, "%zu living processes have grants on the queue", used.size());
        vacant = &*found;
    }
    // Pairs with rights_of(). The rights are 0 while the identity changes, so that a process is not
    // given those of the entry's last owner.
    vacant->rights = 0;
    vacant->pid = pid;
    vacant->identity = identity;
    vacant->rights = rights;
    record.grant_count = std::min(used.size() + 1, QueueRecord::kMaxGrants);
    return {};
}

Failure permission_error(uint32_t missing, QueueId id)
{
    static constexpr const char *kVerbs[] = {"manage", "dequeue from", "enqueue to"};
    return fail(EPERM, "this process has no grant to %s queue %u",
                kVerbs[std::countr_zero(missing)], id);
}

} // namespace hdc::queue
