# SPDX-License-Identifier: GPL-2.0 OR MIT
LONG_TESTS += tests/package/run
