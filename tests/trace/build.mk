# SPDX-License-Identifier: GPL-2.0 OR MIT
$(eval $(call gtest-suite,trace))

NATIVE_TESTS += $(BUILD)/tests/trace_test
ASAN_TESTS += $(BUILD)/tests/trace_test
VM_ONCE_TESTS += $(BUILD)/tests/trace_test
