# SPDX-License-Identifier: GPL-2.0 OR MIT
ASCEND_TESTS := $(BUILD)/tests/ascend_hal_test

NATIVE_TESTS += $(ASCEND_TESTS)
ASAN_TESTS += $(ASCEND_TESTS)
TSAN_TESTS += $(ASCEND_TESTS)
VM_TESTS += $(ASCEND_TESTS)

ASCEND_TEST_FLAGS := $(ASCEND_INCLUDES) -D_GNU_SOURCE=1
$(BUILD)/obj/tests/ascend/%.o: TEST_FLAGS += $(ASCEND_TEST_FLAGS)
tidy/tests/ascend/%: LOCAL_FLAGS += $(ASCEND_TEST_FLAGS)

$(BUILD)/tests/ascend_hal_test: $(call objects,$(wildcard tests/ascend/hal*.c))
$(BUILD)/tests/ascend_hal_test: ASCEND_LINK = $(call link-ascend,ascend_hal) $(LINK_LIBHDC)

$(ASCEND_TESTS): $(call objects,tests/ascend/tap.c) $(ASCEND_LIBS)
	@mkdir -p $(@D) && echo "  LD   $@"
	$(Q)$(LINK) $(filter %.o,$^) $(ASCEND_LINK) -o $@

BENCH_LIBS += $(call link-ascend,ascend_hal)
$(BUILD)/tests/bench: $(ASCEND_LIBS)
