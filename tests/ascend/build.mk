# SPDX-License-Identifier: GPL-2.0 OR MIT
ASCEND_TEST := $(BUILD)/tests/ascend
ASCEND_SUITES := $(ASCEND_TEST)_hal_test $(ASCEND_TEST)_queue_test
ASCEND_PROGRAMS := $(ASCEND_SUITES) $(ASCEND_TEST)_loading_test $(ASCEND_TEST)_old_abi_test

NATIVE_TESTS += $(ASCEND_PROGRAMS) $(ASCEND_TEST)_exports_test
ASAN_TESTS += $(ASCEND_SUITES)
TSAN_TESTS += $(ASCEND_SUITES)
VM_TESTS += $(ASCEND_TEST)_hal_test
VM_ONCE_TESTS += $(ASCEND_TEST)_queue_test $(ASCEND_TEST)_loading_test

ASCEND_TEST_FLAGS := $(ASCEND_INCLUDES) -D_GNU_SOURCE=1 -DASCEND_DIR='"$(abspath $(ASCEND_DIR))"'
$(BUILD)/obj/tests/ascend/%.o: TEST_FLAGS += $(ASCEND_TEST_FLAGS)
$(BUILD)/obj/tests/ascend/loading.o $(BUILD)/obj/tests/ascend/old_abi.o: TEST_FLAGS += -pedantic-errors
tidy/tests/ascend/%: LOCAL_FLAGS += $(ASCEND_TEST_FLAGS)

$(ASCEND_TEST)_hal_test: $(call objects,$(wildcard tests/ascend/hal*.c) tests/ascend/tap.c)
$(ASCEND_TEST)_queue_test: $(call objects,$(wildcard tests/ascend/queue*.c) tests/ascend/tap.c)
$(ASCEND_TEST)_loading_test: $(call objects,tests/ascend/loading.c tests/ascend/tap.c)
$(ASCEND_TEST)_old_abi_test: $(call objects,tests/ascend/old_abi.cpp)

$(ASCEND_SUITES): ASCEND_LINK = $(call link-ascend,$(ASCEND_NAMES)) $(LINK_LIBHDC)
$(ASCEND_TEST)_old_abi_test: ASCEND_LINK = $(call link-ascend,$(ASCEND_NAMES))

$(ASCEND_PROGRAMS): $(ASCEND_LIBS)
	@mkdir -p $(@D) && echo "  LD   $@"
	$(Q)$(LINK) $(filter %.o,$^) $(ASCEND_LINK) -o $@

# The script finds the libraries from where it stands.
$(ASCEND_TEST)_exports_test: tests/ascend/exports $(ASCEND_LIBS)
	$(Q)install -D $< $@

BENCH_LIBS += $(call link-ascend,$(ASCEND_NAMES))
$(BUILD)/tests/bench: $(ASCEND_LIBS)
