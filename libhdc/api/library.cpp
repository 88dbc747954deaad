// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "api/boundary.hpp"
#include "trace/slow_log.hpp"

using namespace hdc;

namespace {

bool known(hdc_operation operation)
{
    return static_cast<unsigned>(operation) < HDC_OP_COUNT;
}

} // namespace

const char *hdc_last_error(void)
{
    return error_message();
}

const char *hdc_version(void)
{
    return HDC_VERSION;
}

void hdc_set_timing(int on)
{
    trace::set_timing(on != 0);
}

int hdc_set_threshold(hdc_operation operation, uint64_t threshold_ns)
{
    if (!known(operation))
        return -fail_plainly(EINVAL, "there is no such operation").error().code;
    trace::set_threshold(operation, threshold_ns);
    return 0;
}

void hdc_set_log_callback(hdc_log_callback *callback, void *context)
{
    trace::set_log_callback(callback, context);
}

const char *hdc_operation_name(hdc_operation operation)
{
    return known(operation) ? trace::operation_name(operation) : nullptr;
}

const char *hdc_phase_name(hdc_operation operation, unsigned phase)
{
    return known(operation) ? trace::phase_name(operation, phase) : nullptr;
}
