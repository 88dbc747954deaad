# SPDX-License-Identifier: GPL-2.0 OR MIT
NATIVE_TESTS += tests/models/check
LONG_TESTS += tests/models/check-deeper
