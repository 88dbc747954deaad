# SPDX-License-Identifier: GPL-2.0 OR MIT
FUZZ_TARGETS := $(call objects,$(addprefix tests/fuzz/,handshake.cpp pages.cpp rogue.cpp))

$(BUILD)/tests/fuzz_replay: $(call objects,tests/fuzz/replay.cpp)
$(BUILD)/tests/fuzzer: $(call objects,tests/fuzz/libfuzzer.cpp)
$(BUILD)/tests/fuzzer: private LDFLAGS += -fsanitize=fuzzer

$(BUILD)/tests/fuzz_replay $(BUILD)/tests/fuzzer: $(FUZZ_TARGETS) $(LIB_STATIC)
	@mkdir -p $(@D) && echo "  LD   $@"
	$(Q)$(LINK) $(filter %.o,$^) $(LIB_STATIC) -o $@

ASAN_TESTS += $(BUILD)/tests/fuzz_replay
LONG_TESTS += tests/fuzz/run tests/fuzz/planted-fault
