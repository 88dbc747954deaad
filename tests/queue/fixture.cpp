// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "queue/fixture.hpp"

#include <csignal>
#include <sys/wait.h>
#include <unistd.h>

namespace hdc::test {

Member::Member(const std::string &name, uint64_t pool_size, hdc_wait_policy policy)
{
    hdc_group_options options{};
    options.pool_size = pool_size;
    options.wait_policy = policy;
    must(hdc_group_join(name.c_str(), &options, kPatience, &group_));
}

uint32_t Member::create(uint32_t depth, uint32_t flags, uint64_t max_age_ns) const
{
    const hdc_queue_options options{max_age_ns, depth, flags, HDC_RIGHT_ALL, {}};
    uint32_t queue;
    must(hdc_queue_create(group_, nullptr, &options, &queue));
    return queue;
}

void Member::attach(std::initializer_list<uint32_t> queues) const
{
    for (const uint32_t queue : queues)
        must(hdc_queue_attach(group_, queue, kPatience));
}

int Member::bind(uint32_t source, uint32_t destination) const
{
    hdc_route route{source, destination, 1};
    return hdc_routes_bind(group_, &route, 1);
}

int Member::unbind(uint32_t source, uint32_t destination) const
{
    hdc_route route{source, destination, 1};
    return hdc_routes_unbind(group_, &route, 1);
}

hdc_buffer Member::alloc(size_t size) const
{
    hdc_buffer buffer;
    must(hdc_buffer_alloc(group_, size, &buffer));
    return buffer;
}

hdc_buffer Member::patterned(size_t size, uint64_t key) const
{
    const hdc_buffer buffer = alloc(size);
    fill_pattern(bytes_of(buffer), key);
    return buffer;
}

int Member::put(uint32_t queue, int64_t number, int64_t timeout_ns) const
{
    return hdc_enqueue_copy(group_, queue, &number, sizeof number, nullptr, 0, timeout_ns);
}

int64_t Member::take(uint32_t queue, int64_t timeout_ns) const
{
    int64_t number = 0;
    hdc_message message{&number, sizeof number, nullptr, 0, 0};
    const int code = hdc_dequeue_copy(group_, queue, timeout_ns, &message);
    return code < 0 ? code : number;
}

std::vector<int64_t> Member::drain(uint32_t queue) const
{
    std::vector<int64_t> numbers;
    for (int64_t number; (number = take(queue)) >= 0;)
        numbers.push_back(number);
    return numbers;
}

hdc_group_info Member::info() const
{
    hdc_group_info facts;
    must(hdc_group_get_info(group_, &facts));
    return facts;
}

hdc_queue_info Member::info(uint32_t queue) const
{
    hdc_queue_info facts;
    must(hdc_queue_get_info(group_, queue, &facts));
    return facts;
}

bool Member::becomes_alone() const
{
    return eventually([&] { return hdc_group_members(group_, nullptr, 0) == 1; });
}

int try_join(const std::string &name, int64_t timeout_ns, const hdc_group_options &options)
{
    hdc_group *group = nullptr;
    const int code = hdc_group_join(name.c_str(), &options, timeout_ns, &group);
    hdc_group_leave(group);
    return code;
}

std::span<std::byte> bytes_of(const hdc_buffer &buffer)
{
    return {static_cast<std::byte *>(buffer.data), buffer.length};
}

void signal_self_after(int signal, int64_t delay_ns)
{
    sigevent event{};
    event.sigev_notify = SIGEV_SIGNAL;
    event.sigev_signo = signal;
    const itimerspec when{{}, {delay_ns / (1000 * kMs), delay_ns % (1000 * kMs) + 1}};
    timer_t timer;
    ASSERT_EQ(timer_create(CLOCK_MONOTONIC, &event, &timer), 0);
    ASSERT_EQ(timer_settime(timer, 0, &when, nullptr), 0);
}

void InGroup::TearDown()
{
    ASSERT_TRUE(self.becomes_alone());
    std::vector<hdc_route> routes(
        must(hdc_routes_query(self, HDC_ANY_QUEUE, HDC_ANY_QUEUE, nullptr, 0)));
    hdc_routes_query(self, HDC_ANY_QUEUE, HDC_ANY_QUEUE, routes.data(), routes.size());
    EXPECT_EQ(hdc_routes_unbind(self, routes.data(), routes.size()), 0);
    std::vector<hdc_queue_info> queues(self.info().queues);
    hdc_group_queues(self, queues.data(), queues.size());
    for (const hdc_queue_info &queue : queues) {
        self.attach({queue.id});
        must(hdc_queue_destroy(self, queue.id));
    }
    EXPECT_TRUE(eventually([&] {
        hdc_group_trim(self);
        return self.info().committed_bytes == 0;
    })) << self.info().buffers
        << " buffers are left";
}

} // namespace hdc::test
