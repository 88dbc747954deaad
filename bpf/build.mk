# SPDX-License-Identifier: GPL-2.0 OR MIT
CLANG ?= clang
BPFTOOL ?= $(shell PATH="$$PATH:/usr/sbin" command -v bpftool)
BPF_ARCH = $(shell $(CC) -dumpmachine | sed 's/-.*//; s/x86_64/x86/; s/aarch64/arm64/; s/riscv64/riscv/')
SKELETON := $(BUILD)/gen/tracer.skel.h

# hdcctl looks for the scripts in ../share/hdc/bpf from where it is itself.
BPF_SCRIPTS := $(patsubst %,$(BUILD)/share/hdc/%,$(wildcard bpf/*.bt))
all: $(BPF_SCRIPTS)

$(BUILD)/share/hdc/bpf/%: bpf/%
	$(Q)install -D $< $@

$(BUILD)/obj/bpf/tracer.o: bpf/tracer.bpf.c
	@mkdir -p $(@D) && echo "  BPF  $<"
	$(Q)$(CLANG) -target bpf -O2 -g -Wall $(if $(WERROR),-Werror) -D__TARGET_ARCH_$(BPF_ARCH) -Ilibhdc \
		-idirafter /usr/include/$(shell $(CC) -print-multiarch) -MMD -MP -c $< -o $@

# Linking leaves the DWARF out.
$(SKELETON): $(BUILD)/obj/bpf/tracer.o
	@mkdir -p $(@D) && echo "  SKEL $@"
	$(Q)$(BPFTOOL) gen object $(@D)/tracer.o $< && $(BPFTOOL) gen skeleton $(@D)/tracer.o name tracer_bpf >$@
