// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "base/holes.hpp"

#include "base/text_file.hpp"

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <sys/mman.h>
#include <sys/sysinfo.h>

namespace hdc {
namespace {

size_t resident_bytes(const Mapping &mapping)
{
    unsigned char pages[1024];
    const size_t step = std::size(pages) * page_size();
    size_t bytes = 0;
    for (size_t at = 0; at < mapping.size(); at += step) {
        const size_t size = std::min(step, mapping.size() - at);
        if (mincore(mapping.data() + at, size, pages) < 0)
            return mapping.size();
        bytes += page_size() * std::ranges::count_if(std::span(pages, size / page_size()),
                                                     [](unsigned char page) { return page & 1; });
    }
    return bytes;
}

// An upper bound. Only smaps tells a page in swap from a hole, and reading it is slow.
size_t swapped_bytes(const Mapping &mapping)
{
    struct sysinfo machine{};
    sysinfo(&machine);
    size_t bytes = size_t{machine.totalswap - machine.freeswap} * machine.mem_unit;
    if (bytes == 0)
        return 0;
    char start[24];
    std::snprintf(start, sizeof start, "%08zx-", reinterpret_cast<size_t>(mapping.data()));
    bool within = false;
    const auto parse = [&](std::string_view line) {
        constexpr std::string_view kLabel = "Swap:";
        within |= line.starts_with(start);
        if (!within || !line.starts_with(kLabel))
            return false;
        bytes = std::strtoul(&line[kLabel.size()], nullptr, 10) * kKiB;
        return true;
    };
    std::ignore = find_line("/proc/self/smaps", std::ref(parse));
    return bytes;
}

} // namespace

// Pages may come back from swap meanwhile, so those in memory are counted before and after.
bool is_mostly_holes(const Mapping &mapping)
{
    const size_t before = resident_bytes(mapping);
    if (2 * before >= mapping.size())
        return false;
    const size_t swapped = swapped_bytes(mapping);
    return 2 * (swapped + std::max(before, resident_bytes(mapping))) < mapping.size();
}

} // namespace hdc
