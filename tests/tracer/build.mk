# SPDX-License-Identifier: GPL-2.0 OR MIT
$(eval $(call gtest-suite,tracer))

TRAFFIC := $(BUILD)/tests/traffic
TRAFFIC_OBJECT := $(call objects,tests/tracer/traffic/traffic.c)

$(BUILD)/tests/tracer_test: $(call objects,tests/tools/program.cpp) \
	| $(HDCCTL) $(BPF_SCRIPTS) $(TRAFFIC) $(TRAFFIC)-static

$(TRAFFIC): $(TRAFFIC_OBJECT) $(LIB_SHARED)
	@mkdir -p $(@D) && echo "  LD   $@"
	$(Q)$(LINK) $< $(LINK_LIBHDC) -o $@

$(TRAFFIC)-static: $(TRAFFIC_OBJECT) $(LIB_STATIC)
	@mkdir -p $(@D) && echo "  LD   $@"
	$(Q)$(LINK) $^ -o $@

VM_ONCE_TESTS += $(BUILD)/tests/tracer_test
