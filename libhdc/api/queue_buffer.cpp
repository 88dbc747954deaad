// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "api/queue_handles.hpp"

using namespace hdc;
using namespace hdc::api;
using pool::BufferIndex;
using pool::Buffers;
using pool::index_of;
using queue::Group;

namespace {

// Runs `call` on a buffer that the member holds, in a chain or not.
template <class Call, class... Pointers>
[[gnu::always_inline]] inline int with_buffer(hdc_group *group, hdc_handle buffer, Call call,
                                              const Pointers *...required)
{
    return with_group(
        group,
        [&](Group &member) -> Result<> {
            HDC_TRY(member.buffers.check(buffer));
            return call(member.buffers, index_of(buffer));
        },
        required...);
}

Result<> describe(const Buffers &buffers, const Result<BufferIndex> &found, hdc_buffer *out)
{
    *out = buffers.describe(HDC_TRY(found));
    return {};
}

} // namespace

[[gnu::flatten]] int hdc_buffer_alloc(hdc_group *group, size_t size, hdc_buffer *out)
{
    return with_group(
        group,
        [&](Group &member) -> Result<> {
            if (size == 0) [[unlikely]]
                return fail_plainly(EINVAL, "a buffer has at least one byte");
            return member.buffers.allocate(size, *out);
        },
        out);
}

[[gnu::flatten]] int hdc_buffer_free(hdc_group *group, hdc_handle buffer)
{
    return with_group(group, [&](Group &member) -> Result<> {
        HDC_TRY(member.buffers.check_head(buffer));
        member.buffers.free(index_of(buffer));
        return {};
    });
}

[[gnu::flatten]] int hdc_buffer_get(hdc_group *group, hdc_handle buffer, hdc_buffer *out)
{
    return with_buffer(
        group, buffer,
        [&](Buffers &buffers, BufferIndex index) {
            *out = buffers.describe(index);
            return Result<>();
        },
        out);
}

[[gnu::flatten]] int hdc_buffer_set_length(hdc_group *group, hdc_handle buffer, size_t length)
{
    return with_buffer(group, buffer, [&](Buffers &buffers, BufferIndex index) {
        return buffers.set_length(index, length);
    });
}

int hdc_buffer_set_user_data(hdc_group *group, hdc_handle buffer, size_t offset, const void *data,
                             size_t size)
{
    return with_buffer(
        group, buffer,
        [&](Buffers &buffers, BufferIndex index) -> Result<> {
            HDC_TRY(Buffers::check_user_range(offset, size));
            buffers.write_user_data(index, offset, bytes_at(data, size));
            return {};
        },
        unless_empty(data, size));
}

int hdc_buffer_get_user_data(hdc_group *group, hdc_handle buffer, size_t offset, void *data,
                             size_t size)
{
    return with_buffer(
        group, buffer,
        [&](Buffers &buffers, BufferIndex index) -> Result<> {
            HDC_TRY(Buffers::check_user_range(offset, size));
            buffers.read_user_data(index, offset, {static_cast<std::byte *>(data), size});
            return {};
        },
        unless_empty(data, size));
}

int hdc_buffer_share(hdc_group *group, hdc_handle buffer, hdc_buffer *out)
{
    return with_buffer(
        group, buffer,
        [&](Buffers &buffers, BufferIndex index) {
            return describe(buffers, buffers.share(index), out);
        },
        out);
}

int hdc_chain_append(hdc_group *group, hdc_handle head, hdc_handle buffer)
{
    return with_group(group, [&](Group &member) -> Result<> {
        HDC_TRY(member.buffers.check_head(head));
        HDC_TRY(member.buffers.check_head(buffer));
        return member.buffers.append(index_of(head), index_of(buffer));
    });
}

int hdc_chain_count(hdc_group *group, hdc_handle head)
{
    return with_group(group, [&](Group &member) -> Result<uint32_t> {
        HDC_TRY(member.buffers.check_head(head));
        return member.buffers.chain_count(index_of(head));
    });
}

int hdc_chain_get(hdc_group *group, hdc_handle head, uint32_t index, hdc_buffer *out)
{
    return with_group(
        group,
        [&](Group &member) -> Result<> {
            HDC_TRY(member.buffers.check_head(head));
            return describe(member.buffers, member.buffers.chain_member(index_of(head), index),
                            out);
        },
        out);
}
