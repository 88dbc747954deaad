// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "tools/child.hpp"
#include "tools/commands.hpp"
#include "tools/listing.hpp"
#include "tools/trace/tracer.hpp"

#include <fmt/core.h>
#include <set>

namespace hdcctl {
namespace {

constexpr size_t kDoublings = HISTOGRAM_BUCKETS / HISTOGRAM_STEPS;

struct Series {
    std::string operation;
    std::string phase;
    Histogram times;

    uint64_t count_in(size_t doubling) const
    {
        return times.count(doubling * HISTOGRAM_STEPS, (doubling + 1) * HISTOGRAM_STEPS);
    }

    // From 0 for an empty doubling to `full` for the fullest.
    size_t height_of(size_t doubling, size_t full) const
    {
        uint64_t most = 1;
        for (size_t other = 0; other < kDoublings; other++)
            most = std::max(most, count_in(other));
        return (count_in(doubling) * full + most - 1) / most;
    }
};

Quantity start_of(size_t doubling)
{
    return time_of(histogram_bucket_start(doubling * HISTOGRAM_STEPS));
}

// The wait for a message is no part of the total, so it comes after that.
std::vector<Series> gather(const Tracer &tracer)
{
    std::vector<Series> all;
    const auto add = [&](const char *operation, const char *phase, uint32_t series) {
        if (const Histogram times = tracer.histogram(series); times.count())
            all.push_back({operation, phase, times});
    };
    for (uint32_t index = 0; index < HDC_OP_COUNT; index++) {
        const auto operation = static_cast<hdc_operation>(index);
        const char *name = hdc_operation_name(operation);
        const auto add_phases = [&](bool idle) {
            for (unsigned phase = 0; const char *label = hdc_phase_name(operation, phase); phase++)
                if ((label == std::string_view("idle")) == idle)
                    add(name, label, index * SERIES_PER_OPERATION + phase);
        };
        add_phases(false);
        add(name, "total", index * SERIES_PER_OPERATION + SERIES_TOTAL);
        add_phases(true);
        add(name, "one-way", index * SERIES_PER_OPERATION + SERIES_ONE_WAY);
    }
    add("module", "ring-to-wake", SERIES_WAKE);
    return all;
}

Record summarize(const Series &series)
{
    Table buckets;
    for (size_t doubling = 0; doubling < kDoublings; doubling++)
        if (const uint64_t count = series.count_in(doubling))
            buckets.push_back(
                {{"from", start_of(doubling)}, {"to", start_of(doubling + 1)}, {"count", count}});
    return {{"operation", series.operation},      {"phase", series.phase},
            {"count", series.times.count()},      {"sum", series.times.sum()},
            {"p50", series.times.percentile(50)}, {"p99", series.times.percentile(99)},
            {"max", series.times.max()},          {"histogram", buckets}};
}

// One character for each doubling, under an axis; the last also stands for all that are longer.
Field sparkline(const Series &series)
{
    static constexpr const char *levels[] = {" ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    constexpr size_t kWidth = 29;
    std::string line;
    for (size_t column = 0; column < kWidth; column++) {
        size_t height = series.height_of(column, std::size(levels) - 1);
        for (size_t beyond = kWidth; column == kWidth - 1 && beyond < kDoublings; beyond++)
            height = std::max(height, series.height_of(beyond, std::size(levels) - 1));
        line += levels[height];
    }
    return {"0      |1us      |1ms      |1s", line};
}

std::string bars(const Series &series)
{
    Table table;
    for (size_t doubling = 0; doubling < kDoublings; doubling++)
        if (series.times.count(0, (doubling + 1) * HISTOGRAM_STEPS) &&
            series.times.count(doubling * HISTOGRAM_STEPS))
            table.push_back({{"from", start_of(doubling)},
                             {"count", series.count_in(doubling)},
                             {"", std::string(series.height_of(doubling, 50), '#')}});
    return fmt::format("\n{} {}:\n{}", series.operation, series.phase, to_columns(table));
}

void report(const Tracer &tracer, const TraceOptions &options, Format format)
{
    const std::vector<Series> all = gather(tracer);
    Table table;
    for (const Series &series : all) {
        table.push_back(summarize(series));
        if (format == Format::text)
            table.back().push_back(sparkline(series));
    }
    if (format == Format::json)
        return print(to_json({{"phases", table}, {"dropped", tracer.dropped()}}));

    if (all.empty())
        complain("no operation was seen");
    print(to_columns(table));
    for (const Series &series : all)
        print(options.histograms ? bars(series) : "");
    if (options.slow_ns)
        print(fmt::format("slow operations dropped: {}\n", tracer.dropped()));
}

void print_slow(const tracer_operation &seen, Format format)
{
    const auto operation = static_cast<hdc_operation>(seen.operation);
    hdc_timing timing{seen.total_ns, {}};
    std::ranges::copy(seen.phase_ns, timing.phase_ns);
    const Record subject = {{"pid", seen.pid},
                            {"name", seen.name},
                            {"id", uint64_t{seen.id}},
                            {"size", size_of(seen.size)}};
    const Record phases = breakdown(operation, timing);
    const char *name = hdc_operation_name(operation);
    if (format == Format::json)
        print(to_json(Record{{"slow", name}} + subject + phases));
    else
        print(fmt::format("slow {}: {}; {}\n", name, to_text(subject), to_text(phases)));
}

ProbeFiles files_for(const TraceOptions &options, pid_t pid)
{
    if (!options.libraries.empty())
        return ProbeFiles::named(options.libraries);
    if (pid != Tracer::kEveryProcess)
        return ProbeFiles::of_process(pid);
    return options.command.empty() ? ProbeFiles::of_host()
                                   : ProbeFiles::of_command(options.command);
}

// Returns once the processes behind all of `exits` have ended, if there are any, or at the time
// limit or a signal. A command decides for itself what a signal means.
void watch(Tracer &tracer, const Interrupts &interrupts, std::vector<int> exits,
           int64_t duration_ns, const std::optional<Child> &command)
{
    const int64_t end = now_ns() + duration_ns;
    while (duration_ns == kNoLimit || now_ns() < end) {
        const auto ready = await_readable(
            {interrupts.fd(), exits.empty() ? -1 : exits.back(), tracer.fd()},
            duration_ns == kNoLimit ? kNoLimit : std::max<int64_t>(end - now_ns(), 0));
        if (ready == 0) {
            if (!command)
                return;
            // The terminal sends its own to the command as well.
            if (const siginfo_t signal = interrupts.take(); signal.si_code != SI_KERNEL)
                kill(command->pid(), signal.si_signo);
        } else if (ready == 1) {
            exits.pop_back();
            if (exits.empty())
                return;
        } else {
            tracer.deliver_slow();
        }
    }
}

} // namespace

int run_trace(const Selection &selection, const TraceOptions &options, Format format)
{
    const Interrupts interrupts;
    const bool launching = !options.command.empty();
    Tracer tracer({selection, launching, options.slow_ns,
                   [&](const tracer_operation &seen) { print_slow(seen, format); }});

    std::vector<Descriptor> processes;
    std::vector<int> exits;
    for (const pid_t pid : std::set(selection.pids.begin(), selection.pids.end())) {
        tracer.attach(files_for(options, pid), pid);
        exits.push_back(processes.emplace_back(watch_exit(pid)).get());
    }
    if (selection.pids.empty())
        tracer.attach(files_for(options, Tracer::kEveryProcess), Tracer::kEveryProcess);

    tracer.set_running(true);
    std::optional<Child> command;
    if (launching)
        exits.push_back(command.emplace([&] { execute(options.command); }).fd());
    else
        complain("tracing; Ctrl-C ends it");
    watch(tracer, interrupts, exits, options.duration_ns, command);

    tracer.set_running(false);
    while (tracer.deliver_slow()) {
    }
    report(tracer, options, format);
    return command ? command->wait() : EXIT_SUCCESS;
}

} // namespace hdcctl
