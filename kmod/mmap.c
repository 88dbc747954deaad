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

/*
 * What is mapped here is writable, or can be made so, and therefore a hole gets
 * no blank page. Guarding one with page_mkwrite would make the kernel refuse
 * long-term pins of the whole mapping, such as those of io_uring.
 */
static vm_fault_t own_fault(struct vm_fault *vmf)
{
	struct hdc_end *end = end_of(vmf);

	return hdc_region_fault(&end->session->regions[end->side], vmf->pgoff % AREA_PAGES,
				vmf, NULL);
}

/* The mapping lacks VM_MAYWRITE, which keeps the blank page blank. */
static vm_fault_t peer_fault(struct vm_fault *vmf)
{
	struct hdc_end *end = end_of(vmf);

	return hdc_region_fault(&end->session->regions[hdc_peer_side(end)], vmf->pgoff % AREA_PAGES,
				vmf, end->view.account->blank);
}

static const struct vm_operations_struct status_ops = {
	.fault = status_fault,
};

static const struct vm_operations_struct own_ops = {
	.fault = own_fault,
};

static const struct vm_operations_struct peer_ops = {
	.fault = peer_fault,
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

	if (area == HDC_MMAP_STATUS)
		vma->vm_ops = &status_ops;
	else if (area == HDC_MMAP_OWN)
		vma->vm_ops = &own_ops;
	else
		vma->vm_ops = &peer_ops;
	return 0;
}
