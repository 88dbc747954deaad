/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The device's file operations, whose private data is a struct hdc_end. */
#ifndef HDC_FILE_H
#define HDC_FILE_H

#include <linux/fs.h>

long hdc_ioctl(struct file *file, unsigned int cmd, unsigned long arg);
int hdc_mmap(struct file *file, struct vm_area_struct *vma);

#endif /* HDC_FILE_H */
