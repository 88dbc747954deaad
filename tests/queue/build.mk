# SPDX-License-Identifier: GPL-2.0 OR MIT
$(eval $(call gtest-suite,queue))
$(BUILD)/tests/queue_test: $(call objects,$(addprefix tests/session/,countdown peers syscalls))

NATIVE_TESTS += $(BUILD)/tests/queue_test
ASAN_TESTS += $(BUILD)/tests/queue_test
TSAN_TESTS += $(BUILD)/tests/queue_test
VM_TESTS += $(BUILD)/tests/queue_test
