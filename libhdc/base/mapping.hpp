// SPDX-License-Identifier: GPL-2.0 OR MIT
#pragma once

#include "base/fork.hpp"

#include <cstddef>
#include <cstdint>

namespace hdc {

constexpr size_t kKiB = 1024;
constexpr size_t kMiB = 1024 * kKiB;

// Layouts are in multiples of this, so that they suit any page size.
constexpr size_t kLargestPage = 64 * kKiB;

constexpr size_t round_up(size_t value, size_t power_of_two)
{
    return (value + power_of_two - 1) & ~(power_of_two - 1);
}

size_t page_size();

// Owns a shared mapping, which a forked child does not get.
class Mapping {
public:
    enum class Access { read, write };

    Mapping() = default;
    Mapping(Mapping &&other) noexcept { swap(other); }
    ~Mapping();

    Mapping &operator=(Mapping other) noexcept
    {
        swap(other);
        return *this;
    }

    static Result<Mapping> create(int fd, uint64_t offset, size_t size, Access access);

    // Moves the last `seed` bytes to a mapping of their own and extends that to `size`. This maps
    // more of a file whose descriptor is closed.
    Result<Mapping> grow_from_tail(size_t seed, size_t size);

    std::byte *data() const { return data_; }
    size_t size() const { return size_; }

private:
    Mapping(void *data, size_t size) : data_(static_cast<std::byte *>(data)), size_(size) {}
    void swap(Mapping &other) noexcept;

    std::byte *data_ = nullptr;
    size_t size_ = 0;
    Origin origin_;
};

// Backs whole pages now, so that a lack of memory is an error here and not a SIGBUS later.
Result<> populate_for_writing(std::byte *start, size_t size);

} // namespace hdc
