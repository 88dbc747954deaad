/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef HDC_ASCEND_LINKAGE_H
#define HDC_ASCEND_LINKAGE_H

#ifdef __cplusplus
#define HDC_ASCEND_EXTERN extern "C"
#else
#define HDC_ASCEND_EXTERN extern
#endif

#if __has_attribute(noplt)
#define HDC_ASCEND_API HDC_ASCEND_EXTERN __attribute__((visibility("default"), noplt))
#else
#define HDC_ASCEND_API HDC_ASCEND_EXTERN __attribute__((visibility("default")))
#endif

#endif
