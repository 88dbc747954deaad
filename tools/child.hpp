// SPDX-License-Identifier: GPL-2.0 OR MIT
#pragma once

#include "tools/system.hpp"

#include <functional>

// Starting other processes, and waiting for their end.
namespace hdcctl {

// Readable once the process has exited.
Descriptor watch_exit(pid_t pid);

// Runs a function in a forked process, which is killed if this is destroyed first.
class Child {
public:
    explicit Child(const std::function<void()> &body);
    Child(Child &&other) noexcept
        : pid_(std::exchange(other.pid_, 0)), exited_(std::move(other.exited_))
    {
    }
    ~Child();

    pid_t pid() const { return pid_; }

    // Readable once it has exited.
    int fd() const { return exited_.get(); }

    // Its exit status as a shell would give it.
    int wait();

private:
    pid_t pid_;
    Descriptor exited_;
};

// Replaces this process, or exits as a shell would.
[[noreturn]] void execute(const std::vector<std::string> &command);

// What a command writes to standard output. Its complaints are dropped.
std::string output_of(const std::vector<std::string> &command);

// Where a shell would find a program; empty if nowhere.
std::string find_program(const std::string &name);

} // namespace hdcctl
