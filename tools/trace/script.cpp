// SPDX-License-Identifier: GPL-2.0 OR MIT
// A script names its probes "usdt:*:hdc:...", which bpftrace can resolve only within one process.
// For the whole host, each is replaced by a list with the files that hold it.
#include "tools/child.hpp"
#include "tools/commands.hpp"
#include "tools/trace/probe_files.hpp"

#include <fmt/core.h>

namespace hdcctl {
namespace {

std::string read_script(const std::string &name)
{
    const std::string self = read_link("/proc/self/exe");
    const std::string path = name.contains('/') ? name
                                                : fmt::format("{}/../share/hdc/bpf/{}{}",
                                                              self.substr(0, self.rfind('/')), name,
                                                              name.ends_with(".bt") ? "" : ".bt");
    const std::optional<std::string> text = read_file(path);
    if (!text)
        fail_system("read the script " + path);
    return *text;
}

std::string with_files(std::string script, const std::vector<std::string> &paths)
{
    constexpr std::string_view kAnyFile = "usdt:*:hdc:";
    for (size_t start; (start = script.find(kAnyFile)) != script.npos;) {
        const size_t name = start + kAnyFile.size();
        const size_t end = std::min(script.find_first_of(", \t\n{/", name), script.size());
        std::string probes;
        for (const std::string &path : paths)
            probes += fmt::format("{}usdt:{}:hdc:{}", probes.empty() ? "" : ", ", path,
                                  script.substr(name, end - name));
        script.replace(start, end - start, probes);
    }
    return script;
}

} // namespace

int run_script(const ScriptOptions &options, Format format)
{
    const std::string script = read_script(options.script);
    const ProbeFiles files = !options.libraries.empty() ? ProbeFiles::named(options.libraries)
                             : options.pid              ? ProbeFiles::of_process(*options.pid)
                                                        : ProbeFiles::of_host();
    files.keep_across_exec();
    std::vector<std::string> command = {"bpftrace", "-f", format == Format::json ? "json" : "text",
                                        "-e",
                                        options.pid ? script : with_files(script, files.paths())};
    if (options.pid)
        command.insert(command.end(), {"-p", std::to_string(*options.pid)});
    command.emplace_back("--");
    command.insert(command.end(), options.parameters.begin(), options.parameters.end());
    execute(command);
}

} // namespace hdcctl
