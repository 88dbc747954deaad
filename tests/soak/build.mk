# SPDX-License-Identifier: GPL-2.0 OR MIT
SOAK_REPEATED := $(addprefix $(BUILD)/tests/,session_test jetty_test queue_test)

NATIVE_TESTS += tests/soak/named-tests
LONG_TESTS += $(BUILD)/tests/soak_test tests/soak/kills tests/soak/races

# A billion messages need optimised code, which cannot use the precompiled header.
$(call objects,tests/soak/messages.cpp): TEST_FLAGS += -O2

$(BUILD)/tests/soak_test: $(call objects,$(wildcard tests/soak/*.cpp)) $(TEST_SUPPORT) \
		$(call objects,tests/session/peers.cpp tests/session/stream.cpp) $(LIB_SHARED)
	@mkdir -p $(@D) && echo "  LD   $@"
	$(Q)$(LINK) $(filter %.o,$^) $(LINK_LIBHDC) -lgtest -o $@

.PHONY: tests/soak/kills tests/soak/races
tests/soak/kills tests/soak/races: $(SOAK_REPEATED)
