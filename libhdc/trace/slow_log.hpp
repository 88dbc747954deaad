// SPDX-License-Identifier: GPL-2.0 OR MIT
#pragma once

#include "trace/probes.hpp"

namespace hdc::trace {

// These take a valid operation.
const char *operation_name(hdc_operation operation);
const char *phase_name(hdc_operation operation, unsigned phase);
uint64_t threshold_ns(hdc_operation operation);
void set_threshold(hdc_operation operation, uint64_t ns);

void set_log_callback(hdc_log_callback *callback, void *context);
void log_slow(hdc_operation operation, const Subject &subject, const hdc_timing &timing);

} // namespace hdc::trace
