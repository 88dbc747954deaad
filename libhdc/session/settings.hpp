// SPDX-License-Identifier: GPL-2.0 OR MIT
#pragma once

#include "base/result.hpp"

#include <hdc/hdc.h>

namespace hdc {

// Options that have been checked, with the defaults and the environment filled in.
struct Settings {
    size_t max_message_size;
    size_t send_window;
    hdc_backend backend;
    hdc_wait_policy wait_policy;
    hdc_priority priority;

    static Result<Settings> from(const hdc_options *options);
};

} // namespace hdc
