// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "base/cgroup.hpp"

#include "base/mapping.hpp"
#include "base/text_file.hpp"

#include <algorithm>
#include <cinttypes>
#include <climits>
#include <cstdio>
#include <cstring>
#include <sys/sysinfo.h>

namespace hdc::cgroup {
namespace {

// A look takes about as long as committing 100 KiB, so this much may be committed between two.
constexpr int64_t kBytesPerLook = kMiB;

// What a needed commit leaves for the program's next page faults.
constexpr uint64_t kMargin = 2 * kMiB;

// The first version of cgroups shows "no limit" as a number near 2^63.
constexpr uint64_t kNoLimit = uint64_t{1} << 62;

std::atomic<int64_t> bytes_until_look = kBytesPerLook;

struct Files {
    const char *root;
    const char *limit;
    const char *usage;
    const char *swap_limit;
    const char *swap_usage;
    const char *reclaimable[3]; // labels in memory.stat
};

constexpr Files kVersion1{"/sys/fs/cgroup/memory",
                          "memory.limit_in_bytes",
                          "memory.usage_in_bytes",
                          "memory.memsw.limit_in_bytes",
                          "memory.memsw.usage_in_bytes",
                          {"total_active_file ", "total_inactive_file ", "slab_reclaimable "}};

constexpr Files kVersion2{
    "/sys/fs/cgroup",      "memory.max",
    "memory.current",      "memory.swap.max",
    "memory.swap.current", {"active_file ", "inactive_file ", "slab_reclaimable "}};

// Starts at this process's cgroup, and climbs to the root.
class Level {
public:
    Level()
    {
        std::ignore = find_line("/proc/self/cgroup", [this](std::string_view line) {
            const bool first_version = line.contains(":memory:");
            if (first_version || line.starts_with("0::")) {
                files_ = first_version ? &kVersion1 : &kVersion2;
                std::snprintf(path_, sizeof path_, "%s",
                              &line[line.find(':', line.find(':') + 1) + 1]);
            }
            return first_version;
        });
    }

    explicit operator bool() const { return files_; }

    void climb()
    {
        if (char *last = std::strrchr(path_, '/'); last && last[1])
            *last = '\0';
        else
            files_ = nullptr;
    }

    uint64_t limit() const { return number(files_->limit).value_or(kNoLimit); }

    // Whether the cgroup could take `size` more. It reads only as far as it has to.
    bool has_room(uint64_t limit, uint64_t size, bool may_swap) const
    {
        const uint64_t usage = number(files_->usage).value_or(0);
        const uint64_t wanted = usage + size;
        uint64_t room = limit;
        for (const char *label : files_->reclaimable)
            room += room < wanted ? number("memory.stat", label).value_or(0) : 0;
        return room >= wanted || (may_swap && room + swap_room(limit, usage) >= wanted);
    }

private:
    std::optional<uint64_t> number(const char *file, const char *label = "") const
    {
        char path[PATH_MAX];
        std::snprintf(path, sizeof path, "%s%s/%s", files_->root, path_, file);
        return read_number(path, label);
    }

    // The first version's figures are of memory and swap together.
    uint64_t swap_room(uint64_t limit, uint64_t usage) const
    {
        struct sysinfo machine{};
        sysinfo(&machine);
        auto room = static_cast<int64_t>(number(files_->swap_limit).value_or(kNoLimit) -
                                         number(files_->swap_usage).value_or(0));
        if (files_ == &kVersion1)
            room -= static_cast<int64_t>(limit - usage);
        return std::min<uint64_t>(std::max<int64_t>(room, 0), machine.freeswap * machine.mem_unit);
    }

    const Files *files_ = nullptr;
    char path_[PATH_MAX / 2];
};

} // namespace

size_t limit()
{
    uint64_t tightest = kNoLimit;
    for (Level level; level; level.climb())
        tightest = std::min(tightest, level.limit());
    return tightest < kNoLimit ? tightest : SIZE_MAX;
}

Result<> check_room(size_t size, Demand demand)
{
    if (bytes_until_look.fetch_sub(static_cast<int64_t>(size)) >= static_cast<int64_t>(size))
        return {};
    const bool needed = demand == Demand::needed;
    for (Level level; level; level.climb()) {
        const uint64_t limit = level.limit();
        if (limit < kNoLimit &&
            !level.has_room(limit, size + (needed ? kMargin : limit / 4), needed))
            return fail(ENOMEM,
                        "cannot commit %zu bytes of shared memory within the cgroup's limit of "
                        "%" PRIu64 "; raise its memory.max (MemoryMax= in systemd)",
                        size, limit);
    }
    bytes_until_look = kBytesPerLook;
    return {};
}

} // namespace hdc::cgroup
