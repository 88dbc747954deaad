/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef HDC_ASCEND_ACL_H
#define HDC_ASCEND_ACL_H

#include "acl_rt.h"

/* These only succeed: the libraries start on first use. Link with -lascendcl. */
HDC_ASCEND_API aclError aclInit(const char *config_path);
HDC_ASCEND_API aclError aclFinalize(void);

#endif
