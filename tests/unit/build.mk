# SPDX-License-Identifier: GPL-2.0 OR MIT
# These reach inside the library, so they link the static one.
$(eval $(call gtest-suite,unit,$(LIB_STATIC)))
$(BUILD)/tests/unit_test: $(LIB_STATIC)

NATIVE_TESTS += $(BUILD)/tests/unit_test
ASAN_TESTS += $(BUILD)/tests/unit_test
TSAN_TESTS += $(BUILD)/tests/unit_test
