// SPDX-License-Identifier: GPL-2.0 OR MIT
#pragma once

#include "session/peers.hpp"
#include "support/processes.hpp"

#include <hdc/queue.h>

namespace hdc::test {

constexpr size_t kKiB = 1024;
constexpr size_t kMiB = 1024 * kKiB;

// A membership, with shorthands for calls that have to work. A message here is one number.
class Member {
public:
    explicit Member(const std::string &name, uint64_t pool_size = 0,
                    hdc_wait_policy policy = HDC_WAIT_ADAPTIVE);
    ~Member() { hdc_group_leave(group_); }
    Member(const Member &) = delete;
    Member &operator=(const Member &) = delete;

    operator hdc_group *() const { return group_; }

    // Everyone has all rights on it.
    uint32_t create(uint32_t depth, uint32_t flags = 0, uint64_t max_age_ns = 0) const;
    void attach(std::initializer_list<uint32_t> queues) const;
    int bind(uint32_t source, uint32_t destination) const;
    int unbind(uint32_t source, uint32_t destination) const;

    hdc_buffer alloc(size_t size) const;
    hdc_buffer patterned(size_t size, uint64_t key) const;

    int put(uint32_t queue, int64_t number, int64_t timeout_ns = 0) const;

    // The number, or a negative errno value.
    int64_t take(uint32_t queue, int64_t timeout_ns = 0) const;
    std::vector<int64_t> drain(uint32_t queue) const;

    hdc_group_info info() const;
    hdc_queue_info info(uint32_t queue) const;
    bool becomes_alone() const;

private:
    hdc_group *group_ = nullptr;
};

// Leaves again at once.
int try_join(const std::string &name, int64_t timeout_ns, const hdc_group_options &options = {});

std::span<std::byte> bytes_of(const hdc_buffer &buffer);

// Has the kernel send this process a signal, at whatever instruction it has reached by then.
void signal_self_after(int signal, int64_t delay_ns);

// Gives a test a group, and checks afterwards that its pool goes back to empty.
class InGroup : public LeakChecked {
protected:
    explicit InGroup(uint64_t pool_size = 0) : self(name, pool_size) {}
    void TearDown() override;

    const std::string name = unique_name();
    const Member self;
};

} // namespace hdc::test
