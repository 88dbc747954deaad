// SPDX-License-Identifier: GPL-2.0 OR MIT
#pragma once

#include "base/tls.hpp"
#include "trace/probes.hpp"

namespace hdc::trace {

// These take a valid operation.
const char *operation_name(hdc_operation operation);
const char *phase_name(hdc_operation operation, unsigned phase);
uint64_t threshold_ns(hdc_operation operation);
void set_threshold(hdc_operation operation, uint64_t ns);

void set_log_callback(hdc_log_callback *callback, void *context);

// Keeps a report for flush_log(), since locks may be held here and the callback may make any call.
void log_slow(hdc_operation operation, const Subject &subject, const hdc_timing &timing);

struct PendingReport;
HDC_FAST_TLS extern constinit thread_local PendingReport *pending_reports;
void deliver_reports();

// Call just before returning to the user.
[[gnu::always_inline]] inline void flush_log()
{
    if (pending_reports) [[unlikely]]
        deliver_reports();
}

} // namespace hdc::trace
