// SPDX-License-Identifier: GPL-2.0 OR MIT
#pragma once

#include "base/fork.hpp"
#include "base/limits.hpp"

#include <cstddef>
#include <cstdint>
#include <span>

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

// Owns a mapping, which neither a forked child nor a core dump gets. A failure at one of the
// process's limits is ENOMEM, and names it.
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
    static Result<Mapping> create_private(size_t size);

    // A writable mapping that is mostly holes, which mlockall(MCL_FUTURE) must not fill. Its pages
    // are then locked as they are touched, if within_share_of_limits().
    static Result<Mapping> create_sparse(int fd, uint64_t offset, size_t size);

    // Hands over all but the first `kept` bytes.
    Mapping split(size_t kept);

    // Maps the part of the file that starts `gap` bytes after this mapping, which needs no
    // descriptor. This mapping moves, and both are left unlocked.
    Result<Mapping> map_beyond(size_t gap, size_t size);

    // Does for such a mapping what mlockall(MCL_FUTURE) does for a new one.
    Result<> lock_if_asked() const;
    void unlock() const;

    std::byte *data() const { return data_; }
    size_t size() const { return size_; }
    std::span<std::byte> bytes() const { return {data_, size_}; }

private:
    Mapping(void *data, size_t size);
    bool grow_unlocked(size_t size);
    void swap(Mapping &other) noexcept;

    std::byte *data_ = nullptr;
    size_t size_ = 0;
    Origin origin_;
};

// Whether all mappings, with `more` bytes, would take at most half of RLIMIT_AS and, if they are
// locked, of RLIMIT_MEMLOCK. The other half is the program's.
bool within_share_of_limits(size_t more);

// Backs whole pages now, so that a lack of memory is an error here and not a SIGBUS later.
Result<> populate_for_writing(std::byte *start, size_t size);

} // namespace hdc
