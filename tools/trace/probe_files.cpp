// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "tools/trace/probe_files.hpp"

#include "tools/child.hpp"
#include "tools/inspect/process.hpp"

#include <dlfcn.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <gelf.h>
#include <memory>
#include <stdexcept>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <unistd.h>

namespace hdcctl {
namespace {

using namespace std::string_view_literals;

bool has_probes(int fd)
{
    constexpr std::string_view kProviderAndProbe = "hdc\0send\0"sv;
    elf_version(EV_CURRENT);
    const std::unique_ptr<Elf, int (*)(Elf *)> elf(elf_begin(fd, ELF_C_READ_MMAP, nullptr),
                                                   elf_end);
    for (Elf_Scn *section = nullptr; (section = elf_nextscn(elf.get(), section));) {
        GElf_Shdr header;
        if (!gelf_getshdr(section, &header) || header.sh_type != SHT_NOTE)
            continue;
        const Elf_Data *notes = elf_rawdata(section, nullptr);
        if (notes && std::string_view(static_cast<const char *>(notes->d_buf), notes->d_size)
                         .contains(kProviderAndProbe))
            return true;
    }
    return false;
}

// The dynamic loader lists them as "NAME => PATH (ADDRESS)", and runs nothing of the program.
std::vector<std::string> libraries_of(const std::string &program)
{
    Dl_info loader{};
    dladdr(reinterpret_cast<void *>(getauxval(AT_BASE)), &loader);
    std::vector<std::string> paths;
    for (const std::string &line : split(output_of({loader.dli_fname, "--list", program}), '\n')) {
        const size_t arrow = line.find(" => ");
        const size_t start = arrow == line.npos ? 1 : arrow + 4;
        paths.push_back(line.substr(start, line.rfind(" (") - start));
    }
    return paths;
}

} // namespace

ProbeFiles ProbeFiles::named(const std::vector<std::string> &paths)
{
    ProbeFiles files;
    for (const std::string &path : paths) {
        if (access(path.c_str(), R_OK) < 0)
            fail_system("read " + path);
        if (!files.add(path))
            throw std::runtime_error(path + " has none of libhdc's probes");
    }
    return files;
}

ProbeFiles ProbeFiles::of_process(pid_t pid)
{
    ProbeFiles files;
    if (!files.add_process(pid))
        throw std::runtime_error(
            fmt::format(liveness_of(pid) == Liveness::gone
                            ? fmt::runtime("there is no process {}")
                            : fmt::runtime("looking into process {} needs CAP_SYS_PTRACE"),
                        pid));
    if (files.paths().empty())
        throw std::runtime_error(fmt::format("process {} does not use libhdc", pid));
    return files;
}

ProbeFiles ProbeFiles::of_host()
{
    ProbeFiles files;
    for (const pid_t pid : all_processes())
        files.add_process(pid);
    return files;
}

// Any word may be a program, as after env or taskset.
ProbeFiles ProbeFiles::of_command(const std::vector<std::string> &command)
{
    ProbeFiles files;
    files.add_process(getpid());
    for (const std::string &word : command) {
        const std::string program = find_program(word);
        if (program.empty() || files.add(program))
            continue;
        for (const std::string &library : libraries_of(program))
            files.add(library);
    }
    return files;
}

std::vector<std::string> ProbeFiles::paths() const
{
    std::vector<std::string> paths;
    for (const auto &[identity, file] : files_)
        if (file)
            paths.push_back(proc_path(getpid(), "fd/" + std::to_string(file.get())));
    return paths;
}

void ProbeFiles::keep_across_exec() const
{
    for (const auto &[identity, file] : files_)
        fcntl(file.get(), F_SETFD, 0);
}

bool ProbeFiles::add(const std::string &path)
{
    struct stat facts{};
    if (stat(path.c_str(), &facts) < 0 || !S_ISREG(facts.st_mode))
        return false;
    const auto [known, fresh] = files_.try_emplace({facts.st_dev, facts.st_ino});
    if (fresh)
        if (Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
            has_probes(file.get()))
            known->second = std::move(file);
    return static_cast<bool>(known->second);
}

// map_files also reaches a deleted file, but only with CAP_SYS_ADMIN.
bool ProbeFiles::add_process(pid_t pid)
{
    const std::optional<std::vector<Mapping>> mappings = mappings_of(pid);
    if (!mappings)
        return false;
    for (const Mapping &mapping : *mappings)
        if (mapping.executable &&
            !add(proc_path(pid, fmt::format("map_files/{:x}-{:x}", mapping.start,
                                            mapping.start + mapping.size))))
            add(proc_path(pid, "root" + mapping.path));
    return true;
}

} // namespace hdcctl
