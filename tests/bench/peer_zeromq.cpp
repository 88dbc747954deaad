// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "bench/peers.hpp"
#include "bench/workloads.hpp"

#include <zmq.h>

namespace bench {
namespace {

struct ZeroMq {
    explicit ZeroMq(const Meeting &meeting) : socket(zmq_socket(zmq_ctx_new(), ZMQ_PAIR))
    {
        const std::string address = "ipc://@" + meeting.name;
        if (meeting.leader)
            require(zmq_bind(socket, address.c_str()));
        meeting.barrier();
        if (!meeting.leader)
            require(zmq_connect(socket, address.c_str()));
    }

    void send(const void *data, size_t size) const { require(zmq_send(socket, data, size, 0)); }
    void recv(void *buffer, size_t size) const { require(zmq_recv(socket, buffer, size, 0)); }

    static void require(int status)
    {
        if (status < 0)
            die(zmq_strerror(zmq_errno()));
    }

    void *socket;
};

} // namespace

Contenders zeromq(Work work, size_t size)
{
    return {copying<ZeroMq>("ZeroMQ", work, size)};
}

} // namespace bench
