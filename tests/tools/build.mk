# SPDX-License-Identifier: GPL-2.0 OR MIT
$(eval $(call gtest-suite,tools))
$(BUILD)/tests/tools_test: | $(HDCCTL)

NATIVE_TESTS += $(BUILD)/tests/tools_test
VM_ONCE_TESTS += $(BUILD)/tests/tools_test
