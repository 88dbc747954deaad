// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "tools/trace/tracer.hpp"

#include "tools/trace/requirements.hpp"

#include <hdc/stats.h>
#include <stdexcept>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <tracer.skel.h>
#include <unistd.h>

namespace hdcctl {
namespace {

static_assert(int{TRACER_OPERATIONS} == HDC_OP_COUNT && TRACER_PHASES == HDC_MAX_PHASES);

constexpr size_t kBatchSize = 1024;

[[gnu::format(printf, 2, 0)]] int print_warnings(libbpf_print_level level, const char *format,
                                                 va_list arguments)
{
    return level == LIBBPF_WARN ? std::vfprintf(stderr, format, arguments) : 0;
}

tracer_bpf *open_programs()
{
    if (const std::optional<Obstacle> obstacle = obstacle_to_tracing())
        throw std::runtime_error("cannot trace: " + obstacle->problem + "; " + obstacle->fix);
    libbpf_set_print(print_warnings);
    tracer_bpf *programs = tracer_bpf__open();
    if (!programs)
        fail_system("open the tracer");
    return programs;
}

} // namespace

Tracer::Tracer(const Options &options)
    : on_slow_(options.on_slow), programs_(open_programs(), tracer_bpf__destroy),
      slow_operations_(nullptr, ring_buffer__free)
{
    configure(options);
    if (tracer_bpf__load(programs_.get()) < 0 || tracer_bpf__attach(programs_.get()) < 0)
        fail_system("load the tracer");
    batch_.reserve(kBatchSize);
    slow_operations_.reset(
        ring_buffer__new(bpf_map__fd(programs_->maps.slow_operations), collect, this, nullptr));
    if (!slow_operations_)
        fail_system("map the tracer's buffer");
}

void Tracer::configure(const Options &options)
{
    const Selection &selection = options.selection;
    tracer_settings &settings = programs_->rodata->settings;
    settings.slow_ns = options.slow_ns.value_or(INT64_MAX);
    settings.by_id = selection.id.has_value();
    settings.id = selection.id.value_or(0);
    settings.by_name = selection.name.has_value();
    selection.name.value_or("").copy(settings.name, sizeof settings.name);
    settings.launcher = options.only_descendants ? getpid() : 0;
    settings.with_module = module_has_tracepoints();

    // BPF wants the kernel's own encoding of a device number.
    struct stat space{};
    stat("/proc/self/ns/pid", &space);
    settings.pid_namespace_device = major(space.st_dev) << 20 | minor(space.st_dev);
    settings.pid_namespace_inode = space.st_ino;

    const auto &programs = programs_->progs;
    for (bpf_program *program : {programs.on_fork, programs.on_exit})
        bpf_program__set_autoload(program, options.only_descendants);
    for (bpf_program *program : {programs.on_wait, programs.on_ring, programs.on_wake})
        bpf_program__set_autoload(program, settings.with_module);
}

void Tracer::attach(const ProbeFiles &files, pid_t pid)
{
    for (const std::string &path : files.paths()) {
        for (unsigned operation = 0; operation < HDC_OP_COUNT; operation++) {
            const bpf_usdt_opts options{.sz = sizeof options, .usdt_cookie = operation};
            const char *probe = hdc_operation_name(static_cast<hdc_operation>(operation));
            bpf_link *link = bpf_program__attach_usdt(programs_->progs.on_operation, pid,
                                                      path.c_str(), "hdc", probe, &options);
            if (!link)
                fail_system("attach to " + read_link(path));
            probes_.emplace_back(link, [](bpf_link *ended) { bpf_link__destroy(ended); });
        }
    }
}

void Tracer::set_running(bool running)
{
    programs_->bss->running = running;
}

int Tracer::fd() const
{
    return ring_buffer__epoll_fd(slow_operations_.get());
}

// A negative result makes libbpf stop after this record.
int Tracer::collect(void *tracer, void *data, size_t)
{
    auto &batch = static_cast<Tracer *>(tracer)->batch_;
    batch.push_back(*static_cast<const tracer_operation *>(data));
    return batch.size() < kBatchSize ? 0 : -EAGAIN;
}

bool Tracer::deliver_slow()
{
    batch_.clear();
    const bool more = ring_buffer__consume(slow_operations_.get()) < 0;
    for (const tracer_operation &operation : batch_)
        on_slow_(operation);
    return more;
}

uint64_t Tracer::dropped() const
{
    return programs_->bss->dropped;
}

Histogram Tracer::histogram(uint32_t series) const
{
    std::vector<struct histogram> per_cpu(libbpf_num_possible_cpus());
    if (bpf_map__lookup_elem(programs_->maps.histograms, &series, sizeof series, per_cpu.data(),
                             per_cpu.size() * sizeof per_cpu[0], 0) < 0)
        fail_system("read a histogram");
    Histogram merged;
    for (const struct histogram &part : per_cpu)
        merged.merge(part);
    return merged;
}

} // namespace hdcctl
