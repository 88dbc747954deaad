// SPDX-License-Identifier: GPL-2.0 OR MIT
#pragma once

#include <hdc/ascend/ascend_hal.h>
#include <hdc/hdc.h>
#include <string>
#include <vector>

namespace hdc::ascend {

inline bool valid_service(int service)
{
    return service >= 0 && service < HDC_SERVICE_TYPE_MAX;
}

// What a server listens on and a client connects to.
struct Endpoint {
    int device;
    int service;

    // Whether each process may have a listener of its own.
    bool per_process() const;

    // `pid` counts only if per_process().
    std::string name(pid_t pid) const;

    // The processes that listen on a per_process() endpoint.
    std::vector<pid_t> listeners() const;

    // Whom a client that names no pid means: the only listener, or else its own parent.
    pid_t partner() const;

    hdc_options options() const;
};

} // namespace hdc::ascend
