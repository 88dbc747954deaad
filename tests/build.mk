# SPDX-License-Identifier: GPL-2.0 OR MIT
# A folder's build.mk adds to these lists. Each entry is a program that prints
# GoogleTest's output or TAP, or else passes by exiting with 0 and skips with 77.
#   NATIVE_TESTS   run on this machine
#   ASAN_TESTS     run again under ASan and UBSan
#   TSAN_TESTS     run again under TSan, where a GoogleTest name has "Thread" in it
#   VM_TESTS       run on the module, on both kernels
#   VM_ONCE_TESTS  run on the module, on the newer kernel only
#   LONG_TESTS     run by `make test-long`
#
# `make test SUITE=session` runs only the programs with that word in their path.

# Tests name only the fields that matter, and GoogleTest's assertions hide an `else`.
TEST_WARNINGS := -Wno-missing-field-initializers -Wno-dangling-else
TEST_FLAGS := -Itests -O0 -g1 $(TEST_WARNINGS)
TEST_SUPPORT := $(call objects,$(wildcard tests/support/*.cpp))
TEST_HEADER := $(BUILD)/obj/precompiled/support/precompiled.hpp.gch

$(BUILD)/obj/tests/%.o: LOCAL_FLAGS += $(TEST_FLAGS)
tidy/tests/%: LOCAL_FLAGS += $(TEST_WARNINGS)
$(TEST_SUPPORT): TEST_FLAGS += -O2

$(TEST_HEADER): tests/support/precompiled.hpp
	@mkdir -p $(@D) && echo "  PCH  $<"
	$(Q)$(CXX) -std=gnu++23 $(COMPILE_FLAGS) $(CXXFLAGS) -O0 -g1 -x c++-header $< -o $@

# $(call gtest-suite,NAME[,LIBRARIES]) builds tests/NAME/*.cpp as $(BUILD)/tests/NAME_test.
define gtest-suite
$(call objects,$(wildcard tests/$(1)/*.cpp)): $(TEST_HEADER)
$(call objects,$(wildcard tests/$(1)/*.cpp)): private INCLUDES += \
	-I$(BUILD)/obj/precompiled -include support/precompiled.hpp
$(BUILD)/tests/$(1)_test: $(call objects,$(wildcard tests/$(1)/*.cpp)) $(TEST_SUPPORT) $(LIB_SHARED)
	@mkdir -p $$(@D) && echo "  LD   $$@"
	$(Q)$$(LINK) $$(filter %.o,$$^) $(or $(2),$(LINK_LIBHDC)) -lgtest -o $$@
endef

include $(wildcard tests/*/build.mk)

.PHONY: test test-native test-asan test-tsan test-vm test-long
test: STAGES := native asan tsan 6.1 6.12
test-native test-asan test-tsan: STAGES = $(@:test-%=%)
test-vm: STAGES := 6.1 6.12
test-long: STAGES := long debug

test test-native test-asan test-tsan test-vm test-long:
	@scripts/deps build test $(if $(filter 6.% debug,$(STAGES)),vm) \
		$(if $(filter debug,$(STAGES)),debug-kernel) $(if $(filter long,$(STAGES)),long)
	+@BUILD=$(BUILD) tests/run $(STAGES)

# list/A+B prints the lists A and B. The module's selftests come first: if it is broken, they
# say how.
listed = $(sort $(foreach list,$(subst +, ,$*),$($(list))))
selftests = $(filter $(BUILD)/tests/kmod% tests/kmod%,$(listed))
list/%:
	@printf '%s\n' $(selftests) $(filter-out $(selftests),$(listed))
