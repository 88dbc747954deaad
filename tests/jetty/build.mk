# SPDX-License-Identifier: GPL-2.0 OR MIT
$(eval $(call gtest-suite,jetty))
$(BUILD)/tests/jetty_test: $(call objects,tests/session/countdown)

NATIVE_TESTS += $(BUILD)/tests/jetty_test
ASAN_TESTS += $(BUILD)/tests/jetty_test
TSAN_TESTS += $(BUILD)/tests/jetty_test
VM_TESTS += $(BUILD)/tests/jetty_test
