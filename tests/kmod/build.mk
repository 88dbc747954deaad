# SPDX-License-Identifier: GPL-2.0 OR MIT
KMOD_TEST_DIR := $(BUILD)/tests/kmod
KMOD_SELFTEST := $(addprefix tests/kmod/,harness.c raw.c fixture.c) $(wildcard tests/kmod/*_test.c)
KMOD_TEST_FLAGS := -std=gnu11 -O0 -g1 -pthread -I. -D_GNU_SOURCE -D_FILE_OFFSET_BITS=64 $(WARNINGS)

.PHONY: kmod-selftests
kmod-selftests: $(addprefix $(KMOD_TEST_DIR)/,selftest selftest32 stress)

$(KMOD_TEST_DIR)/selftest $(KMOD_TEST_DIR)/selftest32: $(KMOD_SELFTEST)
$(KMOD_TEST_DIR)/stress: tests/kmod/stress.c tests/kmod/raw.c

# gcc-multilib would supply asm/, but it cannot be installed beside a cross compiler.
$(KMOD_TEST_DIR)/selftest32: KMOD_TEST_FLAGS += -m32 -idirafter /usr/include/x86_64-linux-gnu

$(addprefix $(KMOD_TEST_DIR)/,selftest selftest32 stress): $(wildcard tests/kmod/*.h) uapi/hdc.h
	@mkdir -p $(@D) && echo "  CC   $@"
	$(Q)$(CC) $(KMOD_TEST_FLAGS) $(filter %.c,$^) -o $@

VM_TESTS += $(KMOD_TEST_DIR)/selftest
VM_ONCE_TESTS += $(KMOD_TEST_DIR)/selftest32 $(KMOD_TEST_DIR)/stress
LONG_TESTS += $(addprefix tests/kmod/,long-stress planted-faults vm-verdicts)
