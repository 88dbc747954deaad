// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "tools/inspect/module.hpp"

#include "tools/system.hpp"

#include <fcntl.h>
#include <sys/ioctl.h>

namespace hdcctl {
namespace {

Descriptor open_device()
{
    return Descriptor(open(HDC_DEVICE_PATH, O_RDWR | O_CLOEXEC));
}

} // namespace

ModuleInfo ask_module()
{
    const Descriptor device = open_device();
    ModuleInfo module{device ? 0 : errno, {}};
    if (device)
        ioctl(device.get(), HDC_IOC_INFO, &module.info);
    return module;
}

std::vector<hdc_session_entry> module_sessions()
{
    std::vector<hdc_session_entry> sessions;
    if (ask_module().info.abi_version != HDC_ABI_VERSION)
        return sessions;
    const Descriptor device = open_device();
    hdc_session_entry page[256];
    hdc_list_args request{};
    request.entries = reinterpret_cast<uintptr_t>(page);
    do {
        request.count = std::size(page);
        if (ioctl(device.get(), HDC_IOC_LIST, &request) < 0)
            fail_system("list the module's sessions");
        sessions.insert(sessions.end(), page, page + request.count);
    } while (request.count == std::size(page));
    return sessions;
}

} // namespace hdcctl
