// SPDX-License-Identifier: GPL-2.0 OR MIT
#pragma once

#include "bench/buffer_calls.hpp"

// Transports through buffer queues.
namespace bench {

enum class Path { direct, routed, fan_out };

// The leader makes the queues of both directions. They last as long as the process.
struct QueuePair {
    explicit QueuePair(const Meeting &meeting, Path path = Path::direct)
    {
        check(hdc_group_join(meeting.name.c_str(), nullptr, HDC_FOREVER, &group));
        if (meeting.leader)
            for (const char *direction : {"there", "back"})
                lay(direction, path);
        out = open((meeting.leader ? "there" : "back") +
                   std::string(path == Path::direct ? "" : "+"));
        in = open(meeting.leader ? "back" : "there");
        if (path == Path::fan_out)
            second_in = open(meeting.leader ? "back 2" : "there 2");
        meeting.barrier();
    }

    uint32_t create(const std::string &name) const
    {
        hdc_queue_options options{};
        options.everyone = HDC_RIGHT_ALL;
        uint32_t id;
        check(hdc_queue_create(group, name.c_str(), &options, &id));
        return id;
    }

    void lay(const std::string &name, Path path) const
    {
        const uint32_t source = create(name + "+");
        hdc_route routes[] = {{source, create(name), 0}, {source, create(name + " 2"), 0}};
        check(hdc_routes_bind(group, routes, static_cast<size_t>(path)));
    }

    uint32_t open(const std::string &name) const
    {
        uint32_t id;
        check(hdc_queue_find(group, name.c_str(), HDC_FOREVER, &id));
        check(hdc_queue_attach(group, id, HDC_FOREVER));
        return id;
    }

    hdc_group *group;
    uint32_t out;
    uint32_t in;
    uint32_t second_in = HDC_ANY_QUEUE;
};

struct QueueTransport : BufferCalls<QueuePair> {
    using BufferCalls::BufferCalls;

    template <class Read>
    void recv(Read read) const
    {
        recv_from(in, read);
        if (second_in != HDC_ANY_QUEUE)
            recv_from(second_in, read);
    }
};

using CopyingQueueTransport = CopyingCalls<QueuePair>;

} // namespace bench
