// SPDX-License-Identifier: GPL-2.0 OR MIT
// Goes into both queue libraries. One exports the acltdt names and the other the aclrt names.
#include "ascend/acl/group.hpp"

using namespace hdc::ascend;

namespace {

constexpr size_t kUserDataSize = 96;

bool within_user_data(size_t size, size_t offset)
{
    return size <= kUserDataSize && offset <= kUserDataSize - size;
}

int look_up(acltdtBuf buf, hdc_buffer &out)
{
    return with_group(
        [&](hdc_group *group) { return translate(hdc_buffer_get(group, handle_of(buf), &out)); });
}

} // namespace

aclError acltdtAllocBuf(size_t size, uint32_t type, acltdtBuf *buf)
{
    if (!buf || type > ACL_TDT_DVPP_MEM)
        return ACL_ERROR_INVALID_PARAM;
    return with_group([&](hdc_group *group) {
        hdc_buffer buffer;
        int code = hdc_buffer_alloc(group, size, &buffer);
        if (code == 0)
            code = hdc_buffer_set_length(group, buffer.handle, 0);
        else if (code == -EMSGSIZE && size <= HDC_MAX_BUFFER_SIZE)
            code = -ENOMEM;
        return hand_out(code, buffer, buf);
    });
}

aclError aclrtAllocBuf(aclrtMbuf *buf, size_t size)
{
    return size == 0 ? ACL_ERROR_INVALID_PARAM : acltdtAllocBuf(size, ACL_TDT_NORMAL_MEM, buf);
}

aclError acltdtFreeBuf(acltdtBuf buf)
{
    if (!buf)
        return ACL_ERROR_INVALID_PARAM;
    return with_group(
        [&](hdc_group *group) { return translate(hdc_buffer_free(group, handle_of(buf))); });
}

aclError acltdtGetBufData(acltdtBuf buf, void **data, size_t *size)
{
    if (!buf || !data || !size)
        return ACL_ERROR_INVALID_PARAM;
    hdc_buffer buffer;
    if (const aclError error = look_up(buf, buffer))
        return error;
    *data = buffer.data;
    *size = buffer.size;
    return ACL_SUCCESS;
}

aclError acltdtSetBufDataLen(acltdtBuf buf, size_t len)
{
    if (!buf)
        return ACL_ERROR_INVALID_PARAM;
    if (len == 0)
        return ACL_ERROR_RT_PARAM_INVALID;
    return with_group([&](hdc_group *group) {
        return translate(hdc_buffer_set_length(group, handle_of(buf), len));
    });
}

aclError acltdtGetBufDataLen(acltdtBuf buf, size_t *len)
{
    if (!buf || !len)
        return ACL_ERROR_INVALID_PARAM;
    hdc_buffer buffer;
    if (const aclError error = look_up(buf, buffer))
        return error;
    *len = buffer.length;
    return ACL_SUCCESS;
}

aclError acltdtSetBufUserData(acltdtBuf buf, const void *src, size_t size, size_t offset)
{
    if (!buf || !src || !within_user_data(size, offset))
        return ACL_ERROR_INVALID_PARAM;
    return with_group([&](hdc_group *group) {
        return translate(hdc_buffer_set_user_data(group, handle_of(buf), offset, src, size));
    });
}

aclError acltdtGetBufUserData(acltdtBuf buf, void *dst, size_t size, size_t offset)
{
    if (!buf || !dst || !within_user_data(size, offset))
        return ACL_ERROR_INVALID_PARAM;
    return with_group([&](hdc_group *group) {
        const int code = hdc_buffer_get_user_data(group, handle_of(buf), offset, dst, size);
        return code == 0 && size == 0 ? ACL_ERROR_FAILURE : translate(code);
    });
}

aclError acltdtCopyBufRef(acltdtBuf buf, acltdtBuf *out)
{
    if (!buf || !out)
        return ACL_ERROR_INVALID_PARAM;
    return with_group([&](hdc_group *group) {
        hdc_buffer copy;
        return hand_out(hdc_buffer_share(group, handle_of(buf), &copy), copy, out);
    });
}

aclError acltdtAppendBufChain(acltdtBuf head, acltdtBuf buf)
{
    if (!head || !buf)
        return ACL_ERROR_INVALID_PARAM;
    return with_group([&](hdc_group *group) {
        return translate(hdc_chain_append(group, handle_of(head), handle_of(buf)));
    });
}

aclError acltdtGetBufChainNum(acltdtBuf head, uint32_t *num)
{
    if (!head || !num)
        return ACL_ERROR_INVALID_PARAM;
    return with_group([&](hdc_group *group) {
        const int count = hdc_chain_count(group, handle_of(head));
        if (count > 0)
            *num = count;
        return translate(count);
    });
}

aclError acltdtGetBufFromChain(acltdtBuf head, uint32_t index, acltdtBuf *out)
{
    if (!head || !out)
        return ACL_ERROR_INVALID_PARAM;
    return with_group([&](hdc_group *group) {
        hdc_buffer member;
        return hand_out(hdc_chain_get(group, handle_of(head), index, &member), member, out);
    });
}

#define TWIN(name) extern "C" [[gnu::alias("acltdt" #name)]] decltype(acltdt##name) aclrt##name

TWIN(FreeBuf);
TWIN(GetBufData);
TWIN(SetBufDataLen);
TWIN(GetBufDataLen);
TWIN(SetBufUserData);
TWIN(GetBufUserData);
TWIN(CopyBufRef);
TWIN(AppendBufChain);
TWIN(GetBufChainNum);
TWIN(GetBufFromChain);
