# SPDX-License-Identifier: GPL-2.0 OR MIT
# Each example starts its own peer and checks its result, so each is a test too.
EXAMPLES := $(patsubst %,$(BUILD)/%,$(basename $(wildcard examples/*.c examples/*.cpp)))

all: $(EXAMPLES)
NATIVE_TESTS += $(EXAMPLES)
VM_TESTS += $(EXAMPLES)

$(EXAMPLES): $(BUILD)/%: $(BUILD)/obj/%.o $(LIB_SHARED)
	@mkdir -p $(@D) && echo "  LD   $@"
	$(Q)$(LINK) $< $(EXAMPLE_LIBS) $(LINK_LIBHDC) -o $@
