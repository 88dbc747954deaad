// SPDX-License-Identifier: GPL-2.0 OR MIT
// The Ascend HDC calls beside the plain C calls.
#include "bench/transports.hpp"
#include "bench/workloads.hpp"

#include <hdc/ascend/ascend_hal.h>

namespace bench {
namespace {

constexpr const char *kAscend = "Ascend";
constexpr const char *kAllocating = "libhdc, malloc each";
constexpr int kService = HDC_SERVICE_TYPE_TEST;
constexpr size_t kRequest = 32;

[[gnu::always_inline]] inline void check_hal(drvError_t code)
{
    if (code != DRV_ERROR_NONE) [[unlikely]]
        die("an Ascend HDC call failed");
}

// The leader serves.
struct Door {
    explicit Door(const Meeting &meeting)
        : leader(meeting.leader),
          device(static_cast<int>(std::hash<std::string>()(meeting.name) % 1124))
    {
        check_hal(leader ? drvHdcServerCreate(device, kService, &handle)
                         : drvHdcClientCreate(&handle, 1, kService, 0));
        meeting.barrier();
    }

    HDC_SESSION open() const
    {
        HDC_SESSION session;
        check_hal(leader ? drvHdcSessionAccept(handle, &session)
                         : drvHdcSessionConnect(0, device, handle, &session));
        check_hal(drvHdcSetSessionReference(session));
        return session;
    }

    bool leader;
    int device;
    void *handle = nullptr;
};

// Clients either keep one descriptor, or allocate one for each message.
template <bool keeps_descriptor>
struct AscendTransport {
    explicit AscendTransport(HDC_SESSION open) : session(open) {}

    AscendTransport(const Meeting &meeting, void *scratch)
        : session(Door(meeting).open()), buffer(static_cast<char *>(scratch))
    {
        if (keeps_descriptor)
            check_hal(drvHdcAllocMsg(session, &kept, 1));
    }

    template <class Use>
    void with_descriptor(Use use) const
    {
        drvHdcMsg *msg = kept;
        if (!keeps_descriptor)
            check_hal(drvHdcAllocMsg(session, &msg, 1));
        use(msg);
        check_hal(keeps_descriptor ? drvHdcReuseMsg(msg) : drvHdcFreeMsg(msg));
    }

    template <class Fill>
    void send(size_t size, Fill fill) const
    {
        fill(buffer);
        with_descriptor([&](drvHdcMsg *msg) {
            check_hal(drvHdcAddMsgBuffer(msg, buffer, static_cast<int>(size)));
            check_hal(halHdcSend(session, msg, 0, 0));
        });
    }

    template <class Read>
    void recv(Read read) const
    {
        with_descriptor([&](drvHdcMsg *msg) {
            char *data;
            int number;
            check_hal(halHdcRecv(session, msg, 0, 0, &number, 0));
            check_hal(drvHdcGetMsgBuffer(msg, 0, &data, &number));
            read(data);
        });
    }

    HDC_SESSION session;
    char *buffer = nullptr;
    drvHdcMsg *kept = nullptr;
};

// The contract hands each message over in a heap buffer of its own.
struct AllocatingTransport : HdcTransport {
    AllocatingTransport(const Meeting &meeting, void *scratch, size_t bytes)
        : HdcTransport(meeting), buffer(scratch), size(bytes)
    {
    }

    template <class Fill>
    void send(size_t, Fill fill) const
    {
        fill(buffer);
        HdcTransport::send(buffer, size);
    }

    template <class Read>
    void recv(Read read) const
    {
        void *message = std::malloc(size);
        HdcTransport::recv(message, size);
        read(message);
        std::free(message);
    }

    void *buffer;
    size_t size;
};

Case messages(Work work, size_t size)
{
    alignas(4096) static std::byte scratch[64 * kKiB];
    return {(work == Work::stream ? "Ascend HDC stream " : "Ascend HDC ping-pong ") +
                size_name(size),
            work,
            size,
            {copying<HdcTransport>(kHdc, work, size),
             in_place<AllocatingTransport>(kAllocating, work, size, &scratch, size),
             in_place<AscendTransport<true>>(kAscend, work, size, &scratch),
             in_place<AscendTransport<false>>("Ascend, new descriptors", work, size, &scratch)},
            {at_most(kAscend, 1.25, kAllocating)}};
}

void ask_through_ascend(const Door &door, void *buffer, Round &round)
{
    for (size_t i = 0; i < round.iterations; i++) {
        AscendTransport<false> end(door.open());
        end.buffer = static_cast<char *>(buffer);
        const auto fill = [&](void *message) { write_message(message, kRequest, i); };
        if (!round.leader)
            end.send(kRequest, fill);
        end.recv([&](const void *message) { check_message(message, kRequest, i); });
        if (round.leader)
            end.send(kRequest, fill);
        check_hal(drvHdcSessionClose(end.session));
    }
}

struct UnixListener {
    explicit UnixListener(const Meeting &meeting)
        : name(meeting.name), socket(meeting.leader ? UnixTransport::listen_on(name) : -1)
    {
        meeting.barrier();
    }

    std::string name;
    int socket;
};

void ask_through_socket(const UnixListener &listener, void *buffer, Round &round)
{
    for (size_t i = 0; i < round.iterations; i++) {
        UnixTransport end(round.leader ? accept(listener.socket, nullptr, nullptr)
                                       : UnixTransport::connect_to(listener.name));
        if (!round.leader)
            send_numbered(end, buffer, kRequest, i);
        recv_numbered(end, buffer, kRequest, i);
        if (round.leader)
            send_numbered(end, buffer, kRequest, i);
        close(end.socket);
    }
}

const Cases cases([] {
    return std::vector<Case>{messages(Work::stream, 32),
                             messages(Work::stream, 64 * kKiB),
                             messages(Work::latency, 32),
                             {"Ascend HDC connect, one request, close",
                              Work::other,
                              kRequest,
                              {contender<Door>(kAscend, kRequest, ask_through_ascend),
                               contender<UnixListener>(kUnix, kRequest, ask_through_socket)},
                              {at_most(kAscend, 3, kUnix)}}};
});

} // namespace
} // namespace bench
