/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* A histogram of nanoseconds that the tracer fills in the kernel and hdcctl in user space. */
#ifndef HDC_BPF_HISTOGRAM_H
#define HDC_BPF_HISTOGRAM_H

#include <linux/types.h>

/* Each doubling has 16 buckets, so a bucket's middle is within 3% of all that it holds. */
#define HISTOGRAM_STEP_BITS 4
#define HISTOGRAM_STEPS (1 << HISTOGRAM_STEP_BITS)
#define HISTOGRAM_BUCKETS (37 * HISTOGRAM_STEPS) /* up to 18 minutes */

struct histogram {
    __u64 sum;
    __u64 max;
    __u64 buckets[HISTOGRAM_BUCKETS];
};

/* BPF has no instruction that counts leading zeros. */
static inline __u64 histogram_bucket(__u64 ns)
{
    __u64 doublings = 0;

    for (int shift = 32; shift > 0; shift /= 2) {
        if (ns >> shift >= HISTOGRAM_STEPS) {
            ns >>= shift;
            doublings += shift;
        }
    }
    const __u64 bucket = doublings * HISTOGRAM_STEPS + ns;
    return bucket < HISTOGRAM_BUCKETS ? bucket : HISTOGRAM_BUCKETS - 1;
}

static inline __u64 histogram_bucket_start(__u64 bucket)
{
    if (bucket < HISTOGRAM_STEPS)
        return bucket;
    return (HISTOGRAM_STEPS + bucket % HISTOGRAM_STEPS) << (bucket / HISTOGRAM_STEPS - 1);
}

#endif
