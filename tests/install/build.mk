# SPDX-License-Identifier: GPL-2.0 OR MIT
NATIVE_TESTS += tests/install/from-build tests/install/interface
LONG_TESTS += tests/install/from-clone

# Being phony makes them build what is missing, which .SECONDARY would otherwise leave out.
.PHONY: tests/install/from-build tests/install/interface
tests/install/from-build tests/install/interface: all $(BUILD)/reference.md
