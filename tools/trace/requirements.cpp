// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "tools/trace/requirements.hpp"

#include "tools/inspect/process.hpp"
#include "tools/system.hpp"

#include <linux/capability.h>
#include <linux/perf_event.h>
#include <sys/syscall.h>
#include <unistd.h>

namespace hdcctl {
namespace {

// Capabilities that are held in a user namespace give no right to BPF.
bool in_first_user_namespace()
{
    const std::vector<std::string> map = split(read_file("/proc/self/uid_map").value_or(""), ' ');
    return map.empty() || (map.size() == 3 && map[2] == "4294967295\n");
}

std::string missing_capabilities()
{
    const uint64_t effective =
        in_first_user_namespace()
            ? std::strtoull(status_field(getpid(), "CapEff:").c_str(), nullptr, 16)
            : 0;
    const auto has = [&](int capability) {
        return (effective >> capability | effective >> CAP_SYS_ADMIN) & 1;
    };
    if (has(CAP_BPF))
        return has(CAP_PERFMON) ? "" : "CAP_PERFMON";
    return has(CAP_PERFMON) ? "CAP_BPF" : "CAP_BPF and CAP_PERFMON";
}

// Kernels differ in what they ask for. A uprobe without a file fails only after that check.
bool uprobes_refused(const std::string &event_type)
{
    perf_event_attr event{};
    event.size = sizeof event;
    event.type = std::atoi(event_type.c_str());
    return syscall(SYS_perf_event_open, &event, 0, -1, -1, 0) < 0 &&
           (errno == EACCES || errno == EPERM);
}

bool exists(const char *path)
{
    return access(path, F_OK) == 0;
}

} // namespace

std::optional<Obstacle> obstacle_to_tracing()
{
    if (const std::string missing = missing_capabilities(); !missing.empty())
        return Obstacle{"this process lacks " + missing,
                        "run it with sudo; `hdcctl stat` needs no privilege"};
    const auto uprobe_type = read_file("/sys/bus/event_source/devices/uprobe/type");
    if (!uprobe_type)
        return Obstacle{"this kernel has no uprobes", "use one built with CONFIG_UPROBE_EVENTS"};
    if (uprobes_refused(*uprobe_type))
        return Obstacle{"this process lacks CAP_SYS_ADMIN, which this kernel asks for uprobes, or "
                        "seccomp forbids perf_event_open",
                        "run it with sudo, outside any container"};
    if (!exists("/sys/kernel/btf/vmlinux"))
        return Obstacle{"this kernel has no BTF", "use one built with CONFIG_DEBUG_INFO_BTF"};
    return std::nullopt;
}

bool module_has_tracepoints()
{
    return exists("/sys/kernel/tracing/events/hdc") ||
           exists("/sys/kernel/debug/tracing/events/hdc");
}

} // namespace hdcctl
