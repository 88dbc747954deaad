// SPDX-License-Identifier: GPL-2.0 OR MIT
#pragma once

#include "base/fork.hpp"

#include <span>

namespace hdc {

// Goes around each call that makes descriptors. In a process that has closed 0, 1 or 2, it occupies
// those meanwhile, or the program's next log line could land in shared memory.
class DescriptorCreation : public ForkBarrier {
public:
    DescriptorCreation();
    ~DescriptorCreation();
};

// Owns a descriptor, which a forked child closes at once.
class Fd {
public:
    Fd() = default;
    Fd(int fd, const DescriptorCreation &creation);
    Fd(Fd &&other) noexcept : fd_(std::exchange(other.fd_, -1)), origin_(other.origin_) {}
    ~Fd();

    Fd &operator=(Fd other) noexcept
    {
        std::swap(fd_, other.fd_);
        std::swap(origin_, other.origin_);
        return *this;
    }

    // `call` returns a new descriptor without sleeping, or -1 and errno.
    template <class Call>
    static Result<Fd> create(const char *action, Call call)
    {
        const DescriptorCreation creation;
        const int fd = call();
        if (fd < 0)
            return fail_system(action);
        return Fd(fd, creation);
    }

    // Gives each of `fds` to its place in `owners`. If this throws, it closes those left over.
    static void adopt_all(std::span<const int> fds, std::span<Fd> owners,
                          const DescriptorCreation &creation);

    int get() const { return fd_; }
    explicit operator bool() const { return fd_ >= 0; }

private:
    int fd_ = -1;
    Origin origin_;
};

} // namespace hdc
