// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "bench/peers.hpp"
#include "bench/queue_transports.hpp"
#include "bench/workloads.hpp"

#include <boost/interprocess/ipc/message_queue.hpp>
#include <hdc/queue.hpp>
#include <sys/wait.h>
#include <unistd.h>

namespace bench {
namespace {

constexpr const char *kDirect = "queue";
constexpr const char *kRouted = "through a route";
constexpr const char *kBoost = "Boost.Interprocess";

struct CppQueueTransport {
    explicit CppQueueTransport(const Meeting &meeting)
        : plain(meeting, Path::direct), group(plain.group), out(group.queue(plain.out)),
          in(group.queue(plain.in))
    {
    }

    template <class Fill>
    void send(size_t size, Fill fill) const
    {
        hdc::Result<hdc::Buffer> buffer = group.alloc(size);
        if (!buffer)
            die_of_hdc_error();
        fill(buffer->bytes().data());
        if (!out.enqueue(*std::move(buffer)))
            die_of_hdc_error();
    }

    template <class Read>
    void recv(Read read) const
    {
        const hdc::Result<hdc::Buffer> buffer = in.dequeue();
        if (!buffer)
            die_of_hdc_error();
        read(buffer->bytes().data());
    }

    QueueTransport plain;
    hdc::Group group;
    hdc::Queue out;
    hdc::Queue in;
};

class BoostTransport {
public:
    BoostTransport(const Meeting &meeting, size_t largest)
        : out_(open(meeting.name + (meeting.leader ? "-there" : "-back"), largest)),
          in_(open(meeting.name + (meeting.leader ? "-back" : "-there"), largest)),
          largest_(largest)
    {
        meeting.barrier();
        Queue::remove((meeting.name + (meeting.leader ? "-there" : "-back")).c_str());
    }

    void send(const void *data, size_t size) { out_.send(data, size, 0); }

    void recv(void *buffer, size_t)
    {
        size_t size;
        unsigned priority;
        in_.receive(buffer, largest_, size, priority);
    }

private:
    using Queue = boost::interprocess::message_queue;

    static Queue open(const std::string &name, size_t largest)
    {
        const size_t depth = std::min<size_t>(HDC_DEFAULT_QUEUE_DEPTH, 64 * kMiB / largest);
        return {boost::interprocess::open_or_create, name.c_str(), depth, largest};
    }

    Queue out_;
    Queue in_;
    size_t largest_;
};

Case one_to_one(Work work, size_t size)
{
    const bool stream = work == Work::stream;
    Case result{(stream ? "queue stream " : "queue ping-pong ") + size_name(size),
                work,
                size,
                join({{in_place<QueueTransport>(kDirect, work, size, Path::direct),
                       in_place<QueueTransport>(kRouted, work, size, Path::routed),
                       in_place<QueueTransport>("fan-out to 2", work, size, Path::fan_out),
                       in_place<CppQueueTransport>("C++", work, size),
                       copying<CopyingQueueTransport>("by copy", work, size),
                       copying<BoostTransport>(kBoost, work, size, size)},
                      iceoryx_in_place(work, size)}),
                {speed_up(kDirect, stream ? 10 : 4, kIceoryx), at_most("C++", 1.25, kDirect)}};
    if (stream)
        result.targets.push_back(at_most(kRouted, 2, kDirect));
    return result;
}

Case on_one_core(Work work)
{
    return {work == Work::stream ? "queue stream on one core" : "queue ping-pong on one core",
            work,
            32,
            {in_place<QueueTransport>(kDirect, work, 32, Path::direct),
             copying<BoostTransport>(kBoost, work, 32, size_t{32})},
            {},
            Placement::one_core};
}

// As many messages of each power of two as of any other, from 1 byte to just under 8 MiB.
size_t mixed_size(size_t number)
{
    const uint64_t random = (number + 1) * 0x9e3779b97f4a7c15 >> 20;
    const size_t least = size_t{1} << random % 23;
    return least + (random >> 8) % least;
}

// Only the zero-copy queue takes these without a pool or a slot size planned for them.
Case mixed_sizes()
{
    const auto body = [](const QueueTransport &transport, void *, Round &round) {
        pour(
            round,
            [&](size_t i) {
                transport.send(mixed_size(i),
                               [&](void *at) { write_message(at, mixed_size(i), i); });
            },
            [&](size_t i) {
                transport.recv([&](const void *at) { check_message(at, mixed_size(i), i); });
            });
    };
    return {"queue stream of mixed sizes",
            Work::other,
            0,
            {contender<QueueTransport>(kDirect, 0, body, Path::direct)}};
}

// Each of the two processes starts a twin for the round, so that two produce and two consume. Which
// consumer gets a message is open, so each carries the same number.
template <class Rejoin, class Send, class Recv>
void two_and_two(Round &round, Rejoin rejoin, Send send, Recv recv)
{
    Round half{round.leader, round.iterations / 2, false, {}, {}};
    const pid_t twin = fork();
    if (twin == 0)
        rejoin();
    pour(half, send, recv);
    if (twin == 0)
        _exit(0);
    if (int status = -1; waitpid(twin, &status, 0) < 0 || status != 0)
        die("a twin failed");
}

Case many_to_many()
{
    constexpr size_t kSize = 32;
    const auto queues = [](QueueTransport &transport, void *, Round &round) {
        hdc_group_info info;
        check(hdc_group_get_info(transport.group, &info));
        two_and_two(
            round,
            [&] {
                check(hdc_group_join(info.name, nullptr, HDC_FOREVER, &transport.group));
                transport.open("there");
            },
            [&](size_t) { transport.send(kSize, [](void *at) { write_message(at, kSize, 1); }); },
            [&](size_t) { transport.recv([](const void *at) { check_message(at, kSize, 1); }); });
    };
    const auto boost = [](BoostTransport &transport, void *buffer, Round &round) {
        two_and_two(
            round, [] {}, [&](size_t) { send_numbered(transport, buffer, kSize, 1); },
            [&](size_t) { recv_numbered(transport, buffer, kSize, 1); });
    };
    return {.name = "queue with 2 producers and 2 consumers",
            .work = Work::stream,
            .bytes = kSize,
            .contenders = {contender<QueueTransport>(kDirect, 0, queues, Path::direct),
                           contender<BoostTransport>(kBoost, kSize, boost, kSize)},
            .placement = Placement::unpinned,
            .iterations = 400'000,
            .most_rounds = 7};
}

const Cases cases([] {
    std::vector<Case> all;
    for (const Work work : {Work::stream, Work::latency}) {
        all.push_back(one_to_one(work, 32));
        all.push_back(on_one_core(work));
    }
    all.push_back(mixed_sizes());
    all.push_back(many_to_many());
    return all;
});

} // namespace
} // namespace bench
