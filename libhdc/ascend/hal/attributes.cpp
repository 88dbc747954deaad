// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "ascend/hal/session.hpp"

#include <cinttypes>
#include <cstdio>
#include <fstream>
#include <unistd.h>

using namespace hdc::ascend;

namespace {

// How many pid namespaces a process is in, or -1 if it cannot be seen.
long namespace_depth(const std::string &process)
{
    std::ifstream status("/proc/" + process + "/status");
    if (!status)
        return -1;
    for (std::string line; std::getline(status, line);)
        if (line.starts_with("NSpid:"))
            return std::ranges::count(line, '\t');
    return 0;
}

// A peer that has a pid here is in this namespace or in one below it. Servers trust PHYSICAL, so a
// peer that cannot be seen counts as contained.
int run_env(Session &session)
{
    if (session.run_env == RUN_ENV_UNKNOW) {
        const pid_t peer = session.info.peer.pid;
        const bool same =
            peer != 0 && namespace_depth(std::to_string(peer)) == namespace_depth("self");
        session.run_env = same ? RUN_ENV_PHYSICAL : RUN_ENV_PHYSICAL_CONTAINER;
    }
    return session.run_env;
}

void log_direction(const Session &session, const char *end, hdc_operation operation,
                   const hdc_direction_stats &stats)
{
    std::string slowest;
    for (unsigned phase = 0; hdc_phase_name(operation, phase); phase++)
        slowest += std::string(" ") + hdc_phase_name(operation, phase) + ' ' +
                   std::to_string(stats.slowest.phase_ns[phase]);
    std::fprintf(stderr,
                 "libhdc: session %" PRIu64 " (device %d, service %d), %s %s: %" PRIu64
                 " messages, %" PRIu64 " bytes, %" PRIu64 " stalls, %" PRIu64 " timeouts, %" PRIu64
                 " failures, %" PRIu64 " slow; slowest in ns:%s\n",
                 session.info.id, session.endpoint.device, session.endpoint.service, end,
                 hdc_operation_name(operation), stats.messages, stats.bytes, stats.stalls,
                 stats.timeouts, stats.disconnects + stats.protocol_errors + stats.other_errors,
                 stats.slow, slowest.c_str());
}

void log_statistics(const Session &session)
{
    const hdc_session_stats stats = session.stats();
    log_direction(session, "local", HDC_OP_SEND, stats.own.send);
    log_direction(session, "local", HDC_OP_RECV, stats.own.recv);
    log_direction(session, "remote", HDC_OP_SEND, stats.peer.send);
    log_direction(session, "remote", HDC_OP_RECV, stats.peer.recv);
}

// Servers look up the sender of a request after they have received it, and it may have closed.
bool may_be_serving_last_request(Session &session)
{
    return !session.death_reported && hdc_session_alive(session.native()) == -EPIPE &&
           session.stats().own.recv.messages > 0;
}

int live_attribute(Session &session, int attr)
{
    switch (attr) {
    case HDC_SESSION_ATTR_UID:
        return session.connected_by_root;
    case HDC_SESSION_ATTR_RUN_ENV:
        return run_env(session);
    case HDC_SESSION_ATTR_LOCAL_CREATE_PID:
        return getpid();
    case HDC_SESSION_ATTR_PEER_CREATE_PID:
        return session.info.peer.pid;
    case HDC_SESSION_ATTR_DFX:
        log_statistics(session);
        return 0;
    default:
        return 0;
    }
}

} // namespace

drvError_t halHdcGetSessionAttr(HDC_SESSION session, int attr, int *value)
{
    const auto found = find<Session>(session);
    if ((!found && !was_issued(session, Kind::connected)) || !value || attr < 0 ||
        attr >= HDC_SESSION_ATTR_MAX)
        return DRV_ERROR_INVALID_VALUE;
    if (attr == HDC_SESSION_ATTR_DEV_ID) {
        *value = Handle::from(session).device;
        return DRV_ERROR_NONE;
    }
    const bool dead = !found || found->dead();
    if (attr == HDC_SESSION_ATTR_STATUS) {
        if (found && dead)
            found->death_reported = true;
        *value = dead ? HDC_SESSION_STATUS_CLOSE : HDC_SESSION_STATUS_CONNECT;
        return DRV_ERROR_NONE;
    }
    if (dead && !(found && may_be_serving_last_request(*found)))
        return attr == HDC_SESSION_ATTR_UID ? DRV_ERROR_IOCRL_FAIL : DRV_ERROR_SOCKET_CLOSE;
    return guarded(DRV_ERROR_OUT_OF_MEMORY, [&] {
        *value = live_attribute(*found, attr);
        return DRV_ERROR_NONE;
    });
}

drvError_t halHdcGetSessionInfo(HDC_SESSION session, drvHdcSessionInfo *info)
{
    if (!info)
        return DRV_ERROR_INVALID_VALUE;
    const auto found = find<Session>(session);
    if (!found)
        return was_issued(session, Kind::connected) ? DRV_ERROR_IOCRL_FAIL
                                                    : DRV_ERROR_INVALID_VALUE;
    if (found->origin.inherited())
        return DRV_ERROR_OPER_NOT_PERMITTED;
    info->devid = found->endpoint.device;
    info->fid = 0;
    return DRV_ERROR_NONE;
}
