// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "ascend/hal/endpoint.hpp"

#include "ascend/environment.hpp"
#include "ascend/hal/session.hpp"
#include "base/fd.hpp"

#include <charconv>
#include <filesystem>
#include <fstream>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

namespace hdc::ascend {
namespace {

std::string leaf_of(const Endpoint &endpoint)
{
    return "ascend." + std::to_string(endpoint.device) + '.' + std::to_string(endpoint.service);
}

// A listener of another type turns a datagram socket away without ever hearing of it.
bool is_bound(const std::string &path)
{
    sockaddr_un address{.sun_family = AF_UNIX, .sun_path = {}};
    path.copy(address.sun_path, sizeof address.sun_path - 1);
    const NoCancel no_cancel;
    const auto probe =
        Fd::create("create a socket", [] { return socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0); });
    return probe && connect(probe->get(), reinterpret_cast<sockaddr *>(&address), sizeof address) &&
           errno == EPROTOTYPE;
}

// What follows `stem` in the names of live sockets.
std::vector<std::string> endings_in_directory(const std::string &directory, const std::string &stem)
{
    std::vector<std::string> endings;
    std::error_code error;
    for (std::filesystem::directory_iterator entry(directory, error), end; !error && entry != end;
         entry.increment(error))
        if (const std::string leaf = entry->path().filename();
            leaf.starts_with(stem) && is_bound(entry->path()))
            endings.push_back(leaf.substr(stem.size()));
    return endings;
}

std::vector<std::string> private_endings(const std::string &stem)
{
    constexpr std::string_view kListening = " 00010000 ";
    const std::string start = " @hdc/" + std::to_string(geteuid()) + '/' + stem;
    std::vector<std::string> endings;
    std::ifstream sockets("/proc/net/unix");
    for (std::string line; std::getline(sockets, line);)
        if (const size_t at = line.find(start); at != line.npos && line.contains(kListening))
            endings.push_back(line.substr(at + start.size()));
    return endings;
}

} // namespace

bool Endpoint::per_process() const
{
    return service == HDC_SERVICE_TYPE_PROFILING || service == HDC_SERVICE_TYPE_LOG ||
           service == HDC_SERVICE_TYPE_DUMP;
}

std::string Endpoint::name(pid_t pid) const
{
    return native_name(per_process() ? leaf_of(*this) + '.' + std::to_string(pid) : leaf_of(*this));
}

std::vector<pid_t> Endpoint::listeners() const
{
    const std::string directory = shared_directory();
    const std::string stem = leaf_of(*this) + '.';
    std::vector<pid_t> pids;
    for (const std::string &ending :
         directory.empty() ? private_endings(stem) : endings_in_directory(directory, stem)) {
        pid_t pid = 0;
        std::from_chars(ending.data(), ending.data() + ending.size(), pid);
        // The kernel's list can repeat a line while sockets come and go.
        if (pid > 0 && std::ranges::count(pids, pid) == 0)
            pids.push_back(pid);
    }
    return pids;
}

pid_t Endpoint::partner() const
{
    const std::vector<pid_t> pids = listeners();
    return pids.size() == 1 ? pids.front() : getppid();
}

hdc_options Endpoint::options() const
{
    const bool low = per_process() || service == HDC_SERVICE_TYPE_IDE1 ||
                     service == HDC_SERVICE_TYPE_IDE2 || service == HDC_SERVICE_TYPE_BBOX ||
                     service == HDC_SERVICE_TYPE_IDE_FILE_TRANS;
    hdc_options options{};
    options.max_message_size = kStopMessageSize;
    options.priority = low ? HDC_PRIORITY_LOW : HDC_PRIORITY_HIGH;
    return options;
}

} // namespace hdc::ascend
