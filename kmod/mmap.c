// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Mappings of the status page and the two regions. Each one holds its file open. */

#include <linux/mm.h>
#include <linux/pagemap.h>

#include "account.h"
#include "compat.h"
#include "file.h"
#include "session.h"

#define AREA_PAGES	(HDC_REGION_MAX >> PAGE_SHIFT)

static struct hdc_end *end_of(struct vm_fault *vmf)
{
	return vmf->vma->vm_file->private_data;
}

static vm_fault_t status_fault(struct vm_fault *vmf)
{
	return vmf_insert_page(vmf->vma, vmf->address, virt_to_page(end_of(vmf)->status));
}

static vm_fault_t region_fault(struct vm_fault *vmf)
{
	return hdc_region_fault(vmf->vma->vm_private_data, vmf->pgoff % AREA_PAGES, vmf,
				end_of(vmf)->view.account->blank);
}

/* Having this makes every page start read-only, which keeps the blank page blank. */
static vm_fault_t region_page_mkwrite(struct vm_fault *vmf)
{
	if (vmf->page == end_of(vmf)->view.account->blank)
		return VM_FAULT_SIGBUS;
	/* Left unlocked, a page that is in no page cache would pass for truncated. */
	lock_page(vmf->page);
	return VM_FAULT_LOCKED;
}

static const struct vm_operations_struct status_ops = {
	.fault = status_fault,
};

static const struct vm_operations_struct region_ops = {
	.fault = region_fault,
	.page_mkwrite = region_page_mkwrite,
};

int hdc_mmap(struct file *file, struct vm_area_struct *vma)
{
	unsigned long first = vma->vm_pgoff % AREA_PAGES;
	u64 area = (u64)(vma->vm_pgoff - first) << PAGE_SHIFT;
	struct hdc_end *end = file->private_data;
	unsigned long area_pages;
	int err;

	err = hdc_end_check_caller(end);
	if (err)
		return err;

	area_pages = area == HDC_MMAP_STATUS ? 1 : end->session->region_size >> PAGE_SHIFT;
	if (area > HDC_MMAP_PEER || first + vma_pages(vma) > area_pages ||
	    !(vma->vm_flags & VM_SHARED))
		return -EINVAL;

	if (area != HDC_MMAP_OWN) {
		if (vma->vm_flags & VM_WRITE)
			return -EACCES;
		vm_flags_clear(vma, VM_MAYWRITE);
	}
	vm_flags_set(vma, VM_MIXEDMAP | VM_DONTCOPY | VM_DONTEXPAND | VM_DONTDUMP);

	if (area == HDC_MMAP_STATUS) {
		vma->vm_ops = &status_ops;
	} else {
		enum hdc_side writer = area == HDC_MMAP_OWN ? end->side : hdc_peer_side(end);

		vma->vm_ops = &region_ops;
		vma->vm_private_data = &end->session->regions[writer];
	}
	return 0;
}
