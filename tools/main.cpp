// SPDX-License-Identifier: GPL-2.0 OR MIT
// The command line.
#include "tools/commands.hpp"
#include "tools/text.hpp"

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <fcntl.h>
#include <hdc/hdc.h>
#include <unistd.h>

using namespace hdcctl;

namespace {

constexpr int kUsageError = 2;

CLI::Validator quantity(uint64_t (*parse)(std::string_view), std::string (*format)(double),
                        uint64_t least, uint64_t most)
{
    const auto convert = [=](std::string &text) -> std::string {
        try {
            const uint64_t value = parse(text);
            if (value < least)
                return "the least is " + format(static_cast<double>(least));
            if (value > most)
                return "the most is " + format(static_cast<double>(most));
            text = std::to_string(value);
            return "";
        } catch (const std::invalid_argument &error) {
            return error.what();
        }
    };
    return {convert, ""};
}

CLI::Option *as_size(CLI::Option *option, uint64_t least)
{
    return option->type_name("SIZE")->transform(
        quantity(parse_size, format_size, least, HDC_MAX_MESSAGE_SIZE));
}

CLI::Option *as_time(CLI::Option *option, uint64_t least = 0)
{
    return option->type_name("TIME")->transform(
        quantity(parse_time, format_time, least, INT64_MAX));
}

CLI::Option *as_number(CLI::Option *option, const char *type, int64_t least, int64_t most)
{
    return option->type_name(type)->check(CLI::Range(least, most).description(""));
}

class CommandLine {
public:
    CommandLine()
    {
        app_.set_version_flag("-V,--version", std::string("hdcctl ") + hdc_version());
        app_.add_flag("-j,--json", json_, kJsonHelp);
        app_.require_subcommand(0, 1);
        app_.footer("`hdcctl COMMAND --help` describes a command, and `man hdcctl` all of them.");
        add_inspection();
        add_traffic();
        add_tracing();
    }

    int run(int argc, char **argv)
    {
        // What follows "--" belongs to the traced command, whatever it looks like.
        char **const end = argv + argc;
        char **separator = std::find(argv, end, std::string_view("--"));
        if (std::find(argv, separator, std::string_view("trace")) == separator)
            separator = end;
        if (separator != end)
            trace_.command.assign(separator + 1, end);
        try {
            app_.parse(static_cast<int>(separator - argv), argv);
            if (!trace_.command.empty() && !selection_.pids.empty())
                throw CLI::ExcludesError("--pid", "a command");
            if (!trace_.command.empty() && trace_.duration_ns != kNoLimit)
                throw CLI::ExcludesError("--duration", "a command");
        } catch (const CLI::Success &request) {
            return app_.exit(request);
        } catch (const CLI::ParseError &error) {
            complain(std::string(error.what()) + " (see --help)");
            return kUsageError;
        }
        if (chosen_)
            return chosen_(json_ ? Format::json : Format::text);
        std::cerr << app_.help();
        return kUsageError;
    }

private:
    static constexpr const char *kJsonHelp = "Write JSON, one document a line";
    static constexpr const char *kNameHelp = "A private name, or a socket path if it has a slash";

    CLI::App &add(const char *name, const char *summary, const std::function<int(Format)> &action)
    {
        CLI::App &command = *app_.add_subcommand(name, summary);
        command.add_flag("-j,--json", json_, kJsonHelp);
        command.footer("");
        command.callback([this, action] { chosen_ = action; });
        return command;
    }

    void add_selection(CLI::App &command, const char *name_option)
    {
        command.add_option(name_option, selection_.name, "Only what has this name")
            ->type_name("NAME");
        as_number(command.add_option("-s,--session,--id", selection_.id,
                                     "Only the session or queue with this id"),
                  "ID", 0, INT64_MAX);
        as_number(command.add_option("-p,--pid", selection_.pids, "Only these processes"), "PID", 1,
                  INT32_MAX)
            ->delimiter(',')
            ->allow_extra_args(false);
    }

    void add_count(CLI::App &command, std::optional<uint64_t> &count)
    {
        as_number(command.add_option("-c,--count", count, "Stop after this many"), "N", 1,
                  INT64_MAX);
    }

    void add_libraries(CLI::App &command, std::vector<std::string> &libraries)
    {
        command
            .add_option(
                "-L,--library", libraries,
                "Probe this copy of libhdc or statically linked program, and search for none")
            ->type_name("FILE")
            ->allow_extra_args(false);
    }

    void add_inspection()
    {
        add_selection(add("ls", "List listeners, sessions, groups, queues and routes",
                          [this](Format format) { return run_ls(selection_, format); }),
                      "name");

        CLI::App &top = add("top", "Watch rates and backlogs",
                            [this](Format format) { return run_top(selection_, top_, format); });
        add_selection(top, "name");
        add_count(top, top_.count);
        as_time(top.add_option("-i,--interval", top_.interval_ns, "Between samples (1s)"),
                kMillisecond);

        add_selection(add("stat", "Show every counter of sessions and queues",
                          [this](Format format) { return run_stat(selection_, format); }),
                      "name");
        add("doctor", "Check the back end, the module, limits and tracing", run_doctor);
    }

    void add_traffic()
    {
        add("demo", "Exchange checked messages, time them, and kill the peer", run_demo);

        CLI::App &bench = add("bench", "Measure latency and rate beside AF_UNIX",
                              [this](Format format) { return run_bench(bench_, format); });
        as_size(bench.add_option("-s,--size", bench_.sizes, "Of the messages (32,4k,64k,1M)"),
                BenchOptions::kSmallest)
            ->delimiter(',');
        as_time(bench.add_option("-d,--duration", bench_.duration_ns, "Of each run (200ms)"),
                kMillisecond);

        add("echo", "Listen, and send every message back",
            [this](Format format) { return run_echo(echo_name_, format); })
            .add_option("name", echo_name_, kNameHelp)
            ->required();

        CLI::App &ping = add("ping", "Time round trips to an echo",
                             [this](Format format) { return run_ping(ping_, format); });
        ping.add_option("name", ping_.name, kNameHelp)->required();
        add_count(ping, ping_.count);
        as_size(ping.add_option("-s,--size", ping_.size, "Of each message (32)"), 0);
        as_time(ping.add_option("-i,--interval", ping_.interval_ns, "Between messages (1s)"));
        as_time(ping.add_option("-t,--timeout", ping_.timeout_ns, "For each answer (5s)"), 1);
        ping.add_flag("-q,--quiet", ping_.quiet, "Print only the summary");

        CLI::App &cat = add("cat", "Join standard input and output to a session",
                            [this](Format format) { return run_cat(cat_, format); });
        cat.add_option("name", cat_.name, kNameHelp)->required();
        cat.add_flag("-l,--listen", cat_.listen, "Accept one client instead of connecting");
        as_time(cat.add_option("-t,--timeout", cat_.timeout_ns, "For the peer to come (none)"), 1);
    }

    void add_tracing()
    {
        CLI::App &trace =
            add("trace", "Show which phase of each operation takes the time",
                [this](Format format) { return run_trace(selection_, trace_, format); });
        trace.footer("With `-- COMMAND...` it runs that and follows its children. With neither a\n"
                     "command nor --pid, it traces the whole host.");
        add_selection(trace, "-n,--name");
        add_libraries(trace, trace_.libraries);
        as_time(trace.add_option("--slow", trace_.slow_ns,
                                 "Also print each operation that takes longer"));
        as_time(trace.add_option("-d,--duration", trace_.duration_ns, "Stop after this long"), 1);
        trace.add_flag("-H,--histograms", trace_.histograms, "Print each histogram in full");

        CLI::App &script = add("script", "Run a bpftrace script on every copy of the library",
                               [this](Format format) { return run_script(script_, format); });
        script
            .add_option("script", script_.script,
                        "send, recv, connect, close, queues, wakeup, slow, or a path")
            ->required();
        script.add_option("parameters", script_.parameters, "Passed to the script");
        as_number(script.add_option("-p,--pid", script_.pid, "Only this process"), "PID", 1,
                  INT32_MAX);
        add_libraries(script, script_.libraries);
    }

    CLI::App app_{"Inspect, exercise and trace libhdc's sessions and queues.", "hdcctl"};
    std::function<int(Format)> chosen_;
    bool json_ = false;
    Selection selection_;
    TopOptions top_;
    BenchOptions bench_;
    std::string echo_name_;
    PingOptions ping_;
    CatOptions cat_;
    TraceOptions trace_;
    ScriptOptions script_;
};

// Otherwise the next descriptor that is opened would pass for one of them. Writes still fail.
void occupy_closed_standard_descriptors()
{
    for (const int fd : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO})
        if (fcntl(fd, F_GETFD) < 0)
            open("/dev/null", O_RDONLY);
}

} // namespace

int main(int argc, char **argv)
{
    occupy_closed_standard_descriptors();
    try {
        return CommandLine().run(argc, argv);
    } catch (const std::exception &error) {
        complain(error.what());
        return EXIT_FAILURE;
    }
}
