// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "trace/slow_log.hpp"

#include "base/deadline.hpp"
#include "base/fork.hpp"

#include <array>
#include <cinttypes>
#include <cstdio>
#include <cstring>
#include <hdc/queue.h>
#include <memory>
#include <mutex>
#include <string_view>

namespace hdc::trace {

struct PendingReport {
    PendingReport *next;
    hdc_operation operation;
    uint64_t id;
    uint64_t size;
    hdc_timing timing;
    char name[HDC_QUEUE_NAME_MAX + 1];
};

namespace {

constexpr int64_t kReportInterval = kSecond;

// Splits the table's "first, second, third" into names.
constexpr auto split_phases(std::string_view list)
{
    std::array<std::array<char, 12>, HDC_MAX_PHASES> names{};
    size_t phase = 0;
    size_t length = 0;
    for (const char letter : list) {
        if (letter == ',') {
            phase++;
            length = 0;
        } else if (letter != ' ') {
            names[phase][length++] = letter;
        }
    }
    return names;
}

struct Operation {
    const char *name;
    decltype(split_phases("")) phases;
    std::atomic<uint64_t> threshold_ns;
    std::atomic<int64_t> quiet_until = 0;
    std::atomic<uint32_t> suppressed = 0;
};

#define HDC_DESCRIBE(NAME, probe, threshold, ...) {#probe, split_phases(#__VA_ARGS__), threshold},
constinit Operation operations[] = {HDC_OPERATIONS(HDC_DESCRIBE)};
static_assert(std::size(operations) == HDC_OP_COUNT);

struct Sink {
    hdc_log_callback *callback;
    void *context;
};

std::mutex sink_mutex;
Sink sink;
std::atomic<bool> sink_set;

Sink current_sink()
{
    const ForkBarrier barrier;
    const std::lock_guard lock(sink_mutex);
    return sink;
}

bool may_report(Operation &operation)
{
    const int64_t now = now_ns();
    int64_t until = operation.quiet_until.load(std::memory_order_relaxed);
    return now >= until && operation.quiet_until.compare_exchange_strong(
                               until, now + kReportInterval, std::memory_order_relaxed);
}

void describe(FILE *out, const hdc_slow_report &report)
{
    const auto operation = static_cast<hdc_operation>(report.operation);
    std::fprintf(out, "slow %s on \"", operation_name(operation));
    for (const unsigned char letter : std::string_view(report.name))
        if (letter < ' ' || letter > '~' || letter == '"' || letter == '\\')
            std::fprintf(out, "\\x%02x", letter);
        else
            std::fputc(letter, out);
    std::fprintf(out, "\" (id %" PRIu64 ", %" PRIu64 " bytes): %" PRIu64 " ns;", report.id,
                 report.size, report.timing.total_ns);
    for (unsigned phase = 0; phase_name(operation, phase); phase++)
        std::fprintf(out, " %s %" PRIu64, phase_name(operation, phase),
                     report.timing.phase_ns[phase]);
    if (report.suppressed)
        std::fprintf(out, "; %" PRIu32 " more went unreported", report.suppressed);
}

PendingReport take_report()
{
    const HoldingLock freeing;
    return *std::unique_ptr<PendingReport>(std::exchange(pending_reports, pending_reports->next));
}

void deliver(const PendingReport &slow)
{
    char text[1024] = "";
    const hdc_slow_report report{
        .operation = slow.operation,
        .suppressed = operations[slow.operation].suppressed.exchange(0, std::memory_order_relaxed),
        .id = slow.id,
        .name = slow.name,
        .size = slow.size,
        .timing = slow.timing,
        .text = text,
    };
    if (const HoldingLock allocating; FILE *out = fmemopen(text, sizeof text, "w")) {
        describe(out, report);
        std::fclose(out);
    }
    if (const Sink target = current_sink(); target.callback)
        target.callback(target.context, &report);
}

} // namespace

constinit thread_local PendingReport *pending_reports;

const char *operation_name(hdc_operation operation)
{
    return operations[operation].name;
}

const char *phase_name(hdc_operation operation, unsigned phase)
{
    const auto &names = operations[operation].phases;
    return phase < names.size() && names[phase][0] ? names[phase].data() : nullptr;
}

uint64_t threshold_ns(hdc_operation operation)
{
    return operations[operation].threshold_ns.load(std::memory_order_relaxed);
}

void set_threshold(hdc_operation operation, uint64_t ns)
{
    operations[operation].threshold_ns.store(ns, std::memory_order_relaxed);
}

void set_log_callback(hdc_log_callback *callback, void *context)
{
    const ForkBarrier barrier;
    const std::lock_guard lock(sink_mutex);
    sink = {callback, context};
    sink_set.store(callback != nullptr, std::memory_order_relaxed);
    for (Operation &operation : operations) {
        operation.quiet_until.store(0, std::memory_order_relaxed);
        operation.suppressed.store(0, std::memory_order_relaxed);
    }
}

void log_slow(hdc_operation operation, const Subject &subject, const hdc_timing &timing)
{
    if (!sink_set.load(std::memory_order_relaxed))
        return;
    const HoldingLock allocating;
    Operation &state = operations[operation];
    auto *slow = may_report(state) ? new (std::nothrow)
                                         PendingReport{pending_reports, operation, subject.id,
                                                       subject.size,    timing,    ""}
                                   : nullptr;
    if (!slow) {
        state.suppressed.fetch_add(1, std::memory_order_relaxed);
        return;
    }
    std::strncpy(slow->name, subject.name, HDC_QUEUE_NAME_MAX);
    pending_reports = slow;
}

// The callback's own calls may log more, and may replace the message of the call that was slow.
void deliver_reports()
{
    const NoCancel no_cancel;
    char message[kMessageCapacity];
    std::snprintf(message, sizeof message, "%s", error_message());
    while (pending_reports)
        deliver(take_report());
    std::ignore = fail(0, "%s", message);
}

} // namespace hdc::trace
