# SPDX-License-Identifier: GPL-2.0 OR MIT
BENCH := $(BUILD)/tests/bench
BENCH_OBJECTS := $(call objects,$(wildcard tests/bench/*.cpp))
BENCH_UNPROBED := $(BUILD)/unprobed/lib/libhdc.so
BENCH_FLAGS = $(addprefix -isystem ,$(wildcard /usr/include/iceoryx/v*)) \
	-DUNPROBED_LIBRARY='"$(BENCH_UNPROBED)"' -DHDCCTL='"$(HDCCTL)"'
BENCH_LIBS += -lucp -lucs -lzmq -liceoryx_binding_c

$(BUILD)/obj/tests/bench/%.o: TEST_FLAGS = -Itests -O2 -g1 $(BENCH_FLAGS)
tidy/tests/bench/%: LOCAL_FLAGS += $(BENCH_FLAGS)

$(BENCH): $(BENCH_OBJECTS) $(LIB_SHARED)
	@mkdir -p $(@D) && echo "  LD   $@"
	$(Q)$(LINK) $(BENCH_OBJECTS) $(BENCH_LIBS) $(LINK_LIBHDC) -o $@

.PHONY: bench bench-programs charts
bench-programs: $(BENCH) all
	@$(MAKE) BUILD=$(BUILD)/unprobed CPPFLAGS=-DHDC_NO_PROBES $(BENCH_UNPROBED)

bench:
	@scripts/deps build vm bench
	@$(MAKE) bench-programs
	@scripts/vm env HDC_BACKEND=kmod $(BENCH) --module --passes 1 --json $(BUILD)/bench-module.json >/dev/null
	@$(BENCH) $(PASSES:%=--passes %) --include $(BUILD)/bench-module.json --json $(BUILD)/bench.json

# Redraws the manual's charts from the last run of `make bench`.
charts:
	@scripts/deps charts
	scripts/charts $(BUILD)/bench.json docs
