# SPDX-License-Identifier: GPL-2.0 OR MIT
# A folder's build.mk adds to these lists. Each entry is a program that prints
# GoogleTest's output or TAP, or else passes by exiting with 0.
#   NATIVE_TESTS   run on this machine
#   ASAN_TESTS     run again under ASan and UBSan
#   TSAN_TESTS     run again under TSan, where a GoogleTest name has "Thread" in it
#   VM_TESTS       run on the module, on both kernels
#   VM_ONCE_TESTS  run on the module, on the newer kernel only
#   LONG_TESTS     run by `make test-long`

TEST_FLAGS := -Itests -O0 -g1
TEST_SUPPORT := $(call objects,$(wildcard tests/support/*.cpp))

$(BUILD)/obj/tests/%.o: LOCAL_FLAGS += $(TEST_FLAGS)
$(TEST_SUPPORT): TEST_FLAGS += -O2

# $(call gtest-suite,NAME[,LIBRARIES]) builds tests/NAME/*.cpp as $(BUILD)/tests/NAME_test.
define gtest-suite
$(BUILD)/tests/$(1)_test: $(call objects,$(wildcard tests/$(1)/*.cpp)) $(TEST_SUPPORT) $(LIB_SHARED)
	@mkdir -p $$(@D) && echo "  LD   $$@"
	$(Q)$$(LINK) $$(filter %.o,$$^) $(or $(2),$(LINK_LIBHDC)) -lgtest -o $$@
endef

include $(wildcard tests/*/build.mk)
