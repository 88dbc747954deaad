// SPDX-License-Identifier: GPL-2.0 OR MIT
#pragma once

#include <features.h>

// Marks a thread_local of a fast path, which is then reached without a call. Only glibc keeps
// room for such variables in libraries that dlopen() loads; musl would refuse the library.
#ifdef __GLIBC__
#define HDC_FAST_TLS [[gnu::tls_model("initial-exec")]]
#else
#define HDC_FAST_TLS
#endif
