// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The kernel's half of hdcctl trace. It keeps the histograms, so only slow operations leave it. */
#include <linux/bpf.h>
#include <linux/ptrace.h>
#include <stdbool.h>
#include <stddef.h>

#include <bpf/bpf_core_read.h>
#include <bpf/usdt.bpf.h>

#include "tracer.h"

#define MOST_PROCESSES 32768
#define MOST_SESSIONS 65536

/* libbpf finds these fields in the running kernel, so the build needs no BTF. */
#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
typedef struct {
    int counter;
} atomic_t;

struct signal_struct {
    atomic_t live;
};

struct task_struct {
    int tgid;
    struct signal_struct *signal;
};
#pragma clang attribute pop

/* How the module's hdc_wait, hdc_ring and hdc_wake records start. */
struct bell_record {
    __u64 common_fields;
    __u64 unique;
    __u32 id;
    __u32 side;
    __u32 bell;
};

struct bell {
    __u64 unique;
    __u32 side;
    __u32 bell;
};

struct session_end {
    __u64 id;
    __u64 tgid;
};

#define DECLARE_MAP(name, kind, entries, key_type, value_type)                                     \
    struct {                                                                                       \
        __uint(type, kind);                                                                        \
        __uint(max_entries, entries);                                                              \
        __type(key, key_type);                                                                     \
        __type(value, value_type);                                                                 \
    } name SEC(".maps")

DECLARE_MAP(histograms, BPF_MAP_TYPE_PERCPU_ARRAY, SERIES_COUNT, __u32, struct histogram);
DECLARE_MAP(descendants, BPF_MAP_TYPE_HASH, MOST_PROCESSES, __u32, bool);
DECLARE_MAP(traced_ends, BPF_MAP_TYPE_LRU_HASH, MOST_SESSIONS, struct session_end, bool);
/* For each bell with a sleeper: when it was rung, or 0. */
DECLARE_MAP(sleepers, BPF_MAP_TYPE_HASH, MOST_SESSIONS, struct bell, __u64);

struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
    __uint(max_entries, 1 << 20);
} slow_operations SEC(".maps");

const volatile struct tracer_settings settings = {};

/* Probes take long to attach and detach, one by one, so this starts and stops them together. */
bool running = false;
__u64 dropped = 0;

char LICENSE[] SEC("license") = "Dual MIT/GPL";

static const bool present = true;

static __u32 current_tgid(void)
{
    return bpf_get_current_pid_tgid() >> 32;
}

/* The current process as hdcctl would number it, or 0 if it is in another pid namespace. */
static __u32 local_pid(void)
{
    struct bpf_pidns_info ids = {};

    bpf_get_ns_current_pid_tgid(settings.pid_namespace_device, settings.pid_namespace_inode, &ids,
                                sizeof(ids));
    return ids.tgid;
}

static bool is_descendant(void)
{
    const __u32 tgid = current_tgid();

    return bpf_map_lookup_elem(&descendants, &tgid);
}

/* Not static, so that the verifier goes through it once and not at each call. */
__noinline int record(__u32 series, __u64 ns)
{
    struct histogram *histogram = bpf_map_lookup_elem(&histograms, &series);
    __u64 bucket = histogram_bucket(ns);

    barrier_var(bucket);
    if (!histogram || bucket >= HISTOGRAM_BUCKETS)
        return 0;
    /* A uprobe's program can be preempted by another on its CPU. */
    __sync_fetch_and_add(&histogram->buckets[bucket], 1);
    __sync_fetch_and_add(&histogram->sum, ns);
    if (ns > histogram->max)
        histogram->max = ns;
    return 0;
}

static bool is_wanted(const char *name)
{
    for (int i = 0; i < TRACER_NAME_SIZE; i++) {
        if (name[i] != settings.name[i])
            return false;
        if (!name[i])
            break;
    }
    return true;
}

/* The cookie says which operation's probe this is. */
SEC("usdt")
int BPF_USDT(on_operation, __u64 id, const char *name, __u64 size, __u64 one_way_ns, __u64 total_ns,
             const __u64 *phase_ns)
{
    struct tracer_operation seen = {.id = id, .size = size, .total_ns = total_ns};
    const bool slow = total_ns > settings.slow_ns;

    if (!running || (settings.launcher && !is_descendant()) ||
        (settings.by_id && id != settings.id))
        return 0;
    if (settings.by_name || slow)
        bpf_probe_read_user_str(seen.name, sizeof(seen.name), name);
    if (settings.by_name && !is_wanted(seen.name))
        return 0;

    seen.operation = bpf_usdt_cookie(ctx);
    bpf_probe_read_user(seen.phase_ns, sizeof(seen.phase_ns), phase_ns);
    const __u32 first = seen.operation * SERIES_PER_OPERATION;
    for (int phase = 0; phase < TRACER_PHASES; phase++)
        if (seen.phase_ns[phase])
            record(first + phase, seen.phase_ns[phase]);
    record(first + SERIES_TOTAL, total_ns);
    if (one_way_ns)
        record(first + SERIES_ONE_WAY, one_way_ns);

    if (settings.with_module) {
        const struct session_end end = {id, current_tgid()};

        if (!bpf_map_lookup_elem(&traced_ends, &end))
            bpf_map_update_elem(&traced_ends, &end, &present, BPF_ANY);
    }
    if (slow) {
        seen.pid = local_pid() ?: current_tgid();
        if (bpf_ringbuf_output(&slow_operations, &seen, sizeof(seen), 0))
            __sync_fetch_and_add(&dropped, 1);
    }
    return 0;
}

/* This runs in the parent before the child does, so even the briefest child is caught. */
SEC("raw_tp/sched_process_fork")
int BPF_PROG(on_fork, struct task_struct *parent, struct task_struct *child)
{
    const __u32 tgid = BPF_CORE_READ(child, tgid);

    if (is_descendant() || local_pid() == settings.launcher)
        bpf_map_update_elem(&descendants, &tgid, &present, BPF_ANY);
    return 0;
}

SEC("raw_tp/sched_process_exit")
int BPF_PROG(on_exit, struct task_struct *task)
{
    const __u32 tgid = current_tgid();

    if (BPF_CORE_READ(task, signal, live.counter) == 0)
        bpf_map_delete_elem(&descendants, &tgid);
    return 0;
}

static struct bell bell_of(const struct bell_record *event)
{
    return (struct bell){event->unique, event->side, event->bell};
}

SEC("tp/hdc/hdc_wait")
int on_wait(struct bell_record *event)
{
    const struct session_end end = {event->unique, current_tgid()};
    const struct bell bell = bell_of(event);
    const __u64 not_rung = 0;

    if (bpf_map_lookup_elem(&traced_ends, &end))
        bpf_map_update_elem(&sleepers, &bell, &not_rung, BPF_ANY);
    return 0;
}

SEC("tp/hdc/hdc_ring")
int on_ring(struct bell_record *event)
{
    const struct bell bell = bell_of(event);
    __u64 *rung_at = bpf_map_lookup_elem(&sleepers, &bell);

    if (rung_at && !*rung_at)
        *rung_at = bpf_ktime_get_ns();
    return 0;
}

SEC("tp/hdc/hdc_wake")
int on_wake(struct bell_record *event)
{
    const struct bell bell = bell_of(event);
    const __u64 *entry = bpf_map_lookup_elem(&sleepers, &bell);

    if (!entry)
        return 0;
    const __u64 rung_at = *entry;
    if (rung_at && running)
        record(SERIES_WAKE, bpf_ktime_get_ns() - rung_at);
    bpf_map_delete_elem(&sleepers, &bell);
    return 0;
}
