// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "ascend/acl/group.hpp"
#include "ascend/acl/parameters.hpp"
#include "ascend/enums.hpp"
#include "ascend/resume.hpp"

#include <new>

using namespace hdc;
using namespace hdc::ascend;

struct tagMemQueueAttr {
    char name[HDC_QUEUE_NAME_MAX + 1] = "";
    uint32_t depth = 8;
};

namespace {

static_assert(ACL_TDT_QUEUE_PERMISSION_MANAGE == HDC_RIGHT_MANAGE &&
              ACL_TDT_QUEUE_PERMISSION_DEQUEUE == HDC_RIGHT_DEQUEUE &&
              ACL_TDT_QUEUE_PERMISSION_ENQUEUE == HDC_RIGHT_ENQUEUE);

template <class Call>
[[gnu::always_inline]] inline int wait_up_to(int32_t timeout_ms, Call call)
{
    Deadline deadline(timeout_ms < 0 ? HDC_FOREVER : timeout_ms * kMillisecond);
    return persist(deadline, call);
}

bool valid_user_data(const void *user_data, size_t size)
{
    return (user_data == nullptr) == (size == 0);
}

aclError set_name(acltdtQueueAttr &attr, size_t len, const void *value)
{
    const char *name = nullptr;
    if (set_parameter(name, len, value) != ACL_SUCCESS || !name ||
        strnlen(name, sizeof attr.name) == sizeof attr.name)
        return ACL_ERROR_INVALID_PARAM;
    // The name may be the one that acltdtGetQueueAttr() pointed to.
    std::memmove(attr.name, name, std::strlen(name) + 1);
    return ACL_SUCCESS;
}

} // namespace

acltdtQueueAttr *acltdtCreateQueueAttr(void)
{
    return new (std::nothrow) acltdtQueueAttr;
}

aclError acltdtDestroyQueueAttr(const acltdtQueueAttr *attr)
{
    return destroy(attr);
}

aclError acltdtSetQueueAttr(acltdtQueueAttr *attr, acltdtQueueAttrType type, size_t len,
                            const void *value)
{
    if (!attr || !value)
        return ACL_ERROR_INVALID_PARAM;
    switch (number_of(type)) {
    case ACL_TDT_QUEUE_NAME_PTR:
        return set_name(*attr, len, value);
    case ACL_TDT_QUEUE_DEPTH_UINT32:
        return set_parameter(attr->depth, len, value);
    default:
        return ACL_ERROR_INVALID_PARAM;
    }
}

aclError acltdtGetQueueAttr(const acltdtQueueAttr *attr, acltdtQueueAttrType type, size_t len,
                            size_t *written, void *value)
{
    if (!attr || !written || !value)
        return ACL_ERROR_INVALID_PARAM;
    switch (number_of(type)) {
    case ACL_TDT_QUEUE_NAME_PTR:
        return get_parameter<const char *>(attr->name, len, written, value);
    case ACL_TDT_QUEUE_DEPTH_UINT32:
        return get_parameter(attr->depth, len, written, value);
    default:
        return ACL_ERROR_INVALID_PARAM;
    }
}

aclError acltdtCreateQueue(const acltdtQueueAttr *attr, uint32_t *qid)
{
    if (!qid)
        return ACL_ERROR_INVALID_PARAM;
    const acltdtQueueAttr wanted = attr ? *attr : acltdtQueueAttr{};
    if (wanted.depth < 2 || wanted.depth > HDC_MAX_QUEUE_DEPTH)
        return ACL_ERROR_RT_PARAM_INVALID;
    hdc_queue_options options{};
    options.depth = wanted.depth - 1;
    return with_group([&](hdc_group *group) {
        return translate(hdc_queue_create(group, wanted.name, &options, qid));
    });
}

aclError acltdtDestroyQueue(uint32_t qid)
{
    return with_group([&](hdc_group *group) {
        const int code = hdc_queue_destroy(group, qid);
        return code == -ENOENT ? ACL_SUCCESS : translate(code);
    });
}

// The process may have exited since the caller learnt its pid, and then it needs no rights.
aclError acltdtGrantQueue(uint32_t qid, int32_t pid, uint32_t permission, int32_t)
{
    if (pid <= 0)
        return ACL_ERROR_RT_PARAM_INVALID;
    return with_group([&](hdc_group *group) {
        const int code = hdc_queue_grant(group, qid, pid, permission & HDC_RIGHT_ALL);
        return code == -ESRCH ? ACL_SUCCESS : translate(code);
    });
}

aclError acltdtAttachQueue(uint32_t qid, int32_t timeout, uint32_t *permission)
{
    if (!permission)
        return ACL_ERROR_INVALID_PARAM;
    if (timeout < -1)
        return ACL_ERROR_RT_PARAM_INVALID;
    return with_group([&](hdc_group *group) {
        const int rights =
            wait_up_to(timeout, [=](int64_t limit) { return hdc_queue_attach(group, qid, limit); });
        if (rights >= 0)
            *permission = rights;
        return translate(rights, ACL_ERROR_RT_NO_PERMISSION);
    });
}

aclError acltdtEnqueue(uint32_t qid, acltdtBuf buf, int32_t timeout)
{
    if (!buf)
        return ACL_ERROR_INVALID_PARAM;
    return with_group([&](hdc_group *group) {
        const int code = wait_up_to(
            timeout, [=](int64_t limit) { return hdc_enqueue(group, qid, handle_of(buf), limit); });
        return translate(code, ACL_ERROR_FAILURE);
    });
}

aclError acltdtDequeue(uint32_t qid, acltdtBuf *buf, int32_t timeout)
{
    if (!buf)
        return ACL_ERROR_INVALID_PARAM;
    return with_group([&](hdc_group *group) {
        hdc_buffer buffer;
        const int code = wait_up_to(timeout, [=, &buffer](int64_t limit) {
            return hdc_dequeue(group, qid, limit, &buffer);
        });
        return hand_out(code, buffer, buf, ACL_ERROR_FAILURE);
    });
}

aclError acltdtEnqueueData(uint32_t qid, const void *data, size_t size, const void *user_data,
                           size_t user_size, int32_t timeout, uint32_t)
{
    if (!data || size == 0)
        return ACL_ERROR_INVALID_PARAM;
    if (!valid_user_data(user_data, user_size))
        return ACL_ERROR_RT_PARAM_INVALID;
    return with_group([&](hdc_group *group) {
        const int code = wait_up_to(timeout, [=](int64_t limit) {
            return hdc_enqueue_copy(group, qid, data, size, user_data, user_size, limit);
        });
        return translate(code, ACL_ERROR_RT_QUEUE_FULL);
    });
}

aclError acltdtDequeueData(uint32_t qid, void *data, size_t capacity, size_t *size, void *user_data,
                           size_t user_size, int32_t timeout)
{
    if (!data || capacity == 0 || !size)
        return ACL_ERROR_INVALID_PARAM;
    if (!valid_user_data(user_data, user_size))
        return ACL_ERROR_RT_PARAM_INVALID;
    return with_group([&](hdc_group *group) {
        hdc_message message{data, capacity, user_data, user_size, 0};
        const int code = wait_up_to(timeout, [=, &message](int64_t limit) {
            return hdc_dequeue_copy(group, qid, limit, &message);
        });
        if (code == 0 || code == -EMSGSIZE)
            *size = message.length;
        return translate(code, ACL_ERROR_RT_QUEUE_EMPTY);
    });
}
