// SPDX-License-Identifier: GPL-2.0 OR MIT
#pragma once

#include "tools/system.hpp"

#include <map>

namespace hdcctl {

// Files that hold libhdc's probes: copies of the library, and statically linked programs. Each is
// kept open, so that it can be probed even if it is deleted or lies in another mount namespace.
class ProbeFiles {
public:
    // Throws unless each has the probes.
    static ProbeFiles named(const std::vector<std::string> &paths);

    // Those that a process has mapped. Throws if there is none.
    static ProbeFiles of_process(pid_t pid);

    // Those that any process has mapped, and the library that hdcctl itself uses.
    static ProbeFiles of_host();

    // Those that the programs named in a command would load, and the library that hdcctl uses.
    static ProbeFiles of_command(const std::vector<std::string> &command);

    // Good in this process, and in the program that it executes next.
    std::vector<std::string> paths() const;
    void keep_across_exec() const;

private:
    // Says whether the file has the probes.
    bool add(const std::string &path);

    // Says whether the process could be looked into.
    bool add_process(pid_t pid);

    std::map<std::pair<dev_t, ino_t>, Descriptor> files_; // closed for those without probes
};

} // namespace hdcctl
