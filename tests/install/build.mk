# SPDX-License-Identifier: GPL-2.0 OR MIT
NATIVE_TESTS += tests/install/from-build tests/install/interface
LONG_TESTS += tests/install/from-clone

tests/install/from-build tests/install/interface: | all $(BUILD)/reference.md
