// SPDX-License-Identifier: GPL-2.0 OR MIT
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <gtest/gtest.h>
#include <span>
#include <string>
#include <sys/types.h>
#include <vector>

namespace hdc::test {

constexpr int64_t kMs = 1'000'000;

// For waits that must succeed, however loaded or emulated the machine is.
constexpr int64_t kPatience = 30'000 * kMs;

// A name that no other test or run uses.
std::string unique_name();

bool in_vm();
bool on_module();
bool sanitized();

// Repetitions for this machine: `native`, cut down under emulation or a sanitizer, and multiplied
// by HDC_TEST_SCALE.
size_t scaled(size_t native);

// HDC_TEST_SEED, or a fixed number.
uint64_t seed();

// Bytes that differ for each `key` and at each offset.
std::vector<std::byte> pattern(size_t size, uint64_t key);
void fill_pattern(std::span<std::byte> bytes, uint64_t key);
bool has_pattern(std::span<const std::byte> bytes, uint64_t key);

bool readable(int fd, int64_t timeout_ns = 0);
bool eventually(const std::function<bool()> &condition);

// Two cores that this thread may use, or none.
std::vector<int> two_cores();

// Keeps the calling thread on that core.
void run_on(int core);

// Whether a process or a thread is in an interruptible sleep.
bool asleep(pid_t task);

// Runs a function in a forked process. An assertion that fails there fails join().
class Child {
public:
    explicit Child(const std::function<void()> &body);
    Child(Child &&other) noexcept;
    ~Child(); // kills it if it has not been joined

    void join();
    void kill();
    pid_t pid() const { return pid_; }

private:
    pid_t pid_;
};

// Whether a child has stopped or exited, as the flags of waitid() in `how` ask. It stays unreaped.
bool has_changed(const Child &child, int how);

// Carries numbers between processes, to order their steps. Make it before forking.
class Baton {
public:
    Baton();
    ~Baton();
    Baton(const Baton &) = delete;
    Baton &operator=(const Baton &) = delete;

    void pass(uint64_t value = 0) const;
    uint64_t take() const;

private:
    int ends_[2];
};

struct Resources {
    size_t descriptors;
    size_t shared_mappings;

    static Resources count();
    bool operator==(const Resources &) const = default;
};

// Fails a test that leaves a descriptor or a shared mapping behind.
class LeakChecked : public testing::Test {
protected:
    ~LeakChecked() override;

private:
    Resources before_ = Resources::count();
};

} // namespace hdc::test
