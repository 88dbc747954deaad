// SPDX-License-Identifier: GPL-2.0 OR MIT
#pragma once

#include "bpf/tracer.h"
#include "tools/histogram.hpp"
#include "tools/selection.hpp"
#include "tools/trace/probe_files.hpp"

#include <functional>
#include <memory>

struct bpf_link;
struct ring_buffer;
struct tracer_bpf;

namespace hdcctl {

// The BPF programs, loaded, and what they have gathered.
class Tracer {
public:
    struct Options {
        const Selection &selection; // its processes are chosen by attach()
        bool only_descendants;      // of this process, forked from now on
        std::optional<int64_t> slow_ns;
        std::function<void(const tracer_operation &)> on_slow;
    };

    static constexpr pid_t kEveryProcess = -1;

    explicit Tracer(const Options &options);
    Tracer(const Tracer &) = delete;

    void attach(const ProbeFiles &files, pid_t pid);
    void set_running(bool running);

    // Readable while deliver_slow() has work. That takes a bounded batch, and says if more waits.
    int fd() const;
    bool deliver_slow();
    uint64_t dropped() const;

    Histogram histogram(uint32_t series) const;

private:
    template <class T>
    using Owner = std::unique_ptr<T, void (*)(T *)>;

    void configure(const Options &options);
    static int collect(void *tracer, void *data, size_t size);

    std::function<void(const tracer_operation &)> on_slow_;
    std::vector<tracer_operation> batch_;
    Owner<tracer_bpf> programs_;
    Owner<ring_buffer> slow_operations_;
    std::vector<Owner<bpf_link>> probes_;
};

} // namespace hdcctl
