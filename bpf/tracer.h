/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* What hdcctl and its BPF programs agree on. */
#ifndef HDC_BPF_TRACER_H
#define HDC_BPF_TRACER_H

#include "histogram.h"
#include "trace/phases.h"

#define TRACER_ENUMERATE(NAME, ...) TRACER_##NAME,
enum { HDC_OPERATIONS(TRACER_ENUMERATE) TRACER_OPERATIONS };

#define TRACER_PHASES 5
#define TRACER_NAME_SIZE 128

/* Each operation has a histogram for each of its phases, and then these. */
enum { SERIES_TOTAL = TRACER_PHASES, SERIES_ONE_WAY, SERIES_PER_OPERATION };

#define SERIES_WAKE ((int)TRACER_OPERATIONS * SERIES_PER_OPERATION)
#define SERIES_COUNT (SERIES_WAKE + 1)

struct tracer_settings {
    __u64 slow_ns; /* stream the operations that take longer */
    __u64 id;
    __u64 pid_namespace_device;
    __u64 pid_namespace_inode;
    __u32 launcher; /* if not 0, only this process's descendants count */
    __u8 by_id;
    __u8 by_name;
    __u8 with_module;
    char name[TRACER_NAME_SIZE];
};

struct tracer_operation {
    __u64 id;
    __u64 size;
    __u64 total_ns;
    __u64 phase_ns[TRACER_PHASES];
    __u32 operation;
    __u32 pid;
    char name[TRACER_NAME_SIZE];
};

#endif
