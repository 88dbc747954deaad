/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Declared for programs that mention data sets in code that they never use. None is defined. */
#ifndef HDC_ASCEND_ACL_TDT_H
#define HDC_ASCEND_ACL_TDT_H

#include "acl.h"

typedef struct acltdtDataItem acltdtDataItem;
typedef struct acltdtDataset acltdtDataset;

typedef enum acltdtTensorType { ACL_TENSOR_DATA_TENSOR } acltdtTensorType;

HDC_ASCEND_API acltdtDataItem *acltdtCreateDataItem(acltdtTensorType type, const int64_t *dims,
                                                    size_t dim_count, aclDataType data_type,
                                                    void *data, size_t size);
HDC_ASCEND_API aclError acltdtDestroyDataItem(acltdtDataItem *item);
HDC_ASCEND_API acltdtDataset *acltdtCreateDataset(void);
HDC_ASCEND_API aclError acltdtDestroyDataset(acltdtDataset *dataset);
HDC_ASCEND_API aclError acltdtAddDataItem(acltdtDataset *dataset, acltdtDataItem *item);
HDC_ASCEND_API acltdtDataItem *acltdtGetDataItem(const acltdtDataset *dataset, size_t index);
HDC_ASCEND_API size_t acltdtGetDatasetSize(const acltdtDataset *dataset);

#endif
