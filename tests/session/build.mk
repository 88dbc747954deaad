# SPDX-License-Identifier: GPL-2.0 OR MIT
$(eval $(call gtest-suite,session))

NATIVE_TESTS += $(BUILD)/tests/session_test
ASAN_TESTS += $(BUILD)/tests/session_test
TSAN_TESTS += $(BUILD)/tests/session_test
VM_TESTS += $(BUILD)/tests/session_test
