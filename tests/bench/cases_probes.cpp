// SPDX-License-Identifier: GPL-2.0 OR MIT
// What the probes cost while nobody watches, and what timing costs.
#include "bench/transports.hpp"
#include "bench/workloads.hpp"

#include <dlfcn.h>
#include <hdc/stats.h>

namespace bench {
namespace {

constexpr size_t kSmall = 32;

// Either build of the library, each called through pointers so that only the probes differ.
struct LoadedTransport {
    LoadedTransport(const Meeting &meeting, const char *path)
    {
        void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
        if (!library)
            die(dlerror());
#define FIND(function) reinterpret_cast<decltype(&(function))>(dlsym(library, #function))
        send_call = FIND(hdc_send);
        recv_call = FIND(hdc_recv);
        hdc_listener *listener = nullptr;
        const char *name = meeting.name.c_str();
        if (meeting.leader)
            check(FIND(hdc_listen)(name, nullptr, &listener));
        meeting.barrier();
        check(meeting.leader ? FIND(hdc_accept)(listener, HDC_FOREVER, &session)
                             : FIND(hdc_connect)(name, nullptr, HDC_FOREVER, &session));
#undef FIND
    }

    void send(const void *data, size_t size) const
    {
        check(send_call(session, data, size, HDC_FOREVER));
    }

    void recv(void *buffer, size_t size) const
    {
        check(recv_call(session, buffer, size, HDC_FOREVER));
    }

    decltype(&hdc_send) send_call;
    decltype(&hdc_recv) recv_call;
    hdc_session *session = nullptr;
};

Contender timed(Work work)
{
    return {"timing on", [=](const Meeting &meeting) -> Runner {
                return
                    [plain = copying<HdcTransport>("", work, kSmall).open(meeting)](Round &round) {
                        hdc_set_timing(1);
                        plain(round);
                        hdc_set_timing(0);
                    };
            }};
}

const Cases cases([] {
    const char *unprobed = "no probes";
    return std::vector<Case>{
        {"probes stream",
         Work::stream,
         kSmall,
         {copying<LoadedTransport>(kHdc, Work::stream, kSmall, "libhdc.so.0"),
          copying<LoadedTransport>(unprobed, Work::stream, kSmall, UNPROBED_LIBRARY),
          timed(Work::stream)},
         {at_most(kHdc, 1.02, unprobed)}},
        {"probes ping-pong",
         Work::latency,
         kSmall,
         {copying<HdcTransport>(kHdc, Work::latency, kSmall), timed(Work::latency)}},
    };
});

} // namespace
} // namespace bench
