// SPDX-License-Identifier: GPL-2.0 OR MIT
// A C++ caller with the string ABI from before C++11.
#undef _GLIBCXX_USE_CXX11_ABI
#define _GLIBCXX_USE_CXX11_ABI 0

#include "abi.h"

#include <string>

int main()
{
    const std::string name = "named";
    const char *text = name.c_str();
    size_t size = 0;
    drvHdcCapacity capacity{};
    acltdtQueueAttr *attr = acltdtCreateQueueAttr();
    const bool right =
        aclInit(nullptr) == ACL_SUCCESS && drvHdcGetCapacity(&capacity) == DRV_ERROR_NONE &&
        acltdtSetQueueAttr(attr, ACL_TDT_QUEUE_NAME_PTR, sizeof text, &text) == ACL_SUCCESS &&
        acltdtGetQueueAttr(attr, ACL_TDT_QUEUE_NAME_PTR, sizeof text, &size, &text) ==
            ACL_SUCCESS &&
        name == text;
    acltdtDestroyQueueAttr(attr);
    return right ? 0 : 1;
}
