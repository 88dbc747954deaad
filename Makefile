# SPDX-License-Identifier: GPL-2.0 OR MIT
# Each folder's rules are in its build.mk.

VERSION := 0.1.0
BUILD ?= build
PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
LIBDIR ?= $(PREFIX)/lib
INCLUDEDIR ?= $(PREFIX)/include
DATADIR ?= $(PREFIX)/share

CFLAGS ?= -O2 -g
CXXFLAGS ?= -O2 -g
WARNINGS := -Wall -Wextra -Wshadow -Wformat=2 -Wundef $(if $(WERROR),-Werror)
SANITIZER_FLAGS := $(if $(SANITIZE),-fsanitize=$(SANITIZE) -fno-sanitize-recover=all)
INCLUDES := -I. -Ilibhdc -Ilibhdc/include
DEFINES := -DHDC_VERSION='"$(VERSION)"'

# A folder adds its own flags through the target-specific LOCAL_FLAGS.
COMPILE_FLAGS = $(INCLUDES) $(DEFINES) $(WARNINGS) $(SANITIZER_FLAGS) $(CPPFLAGS) -MMD -MP
LINK = $(CXX) $(SANITIZER_FLAGS) $(CXXFLAGS) $(LDFLAGS) -pthread

objects = $(patsubst %,$(BUILD)/obj/%.o,$(basename $(1)))

MAKEFLAGS += --no-builtin-rules --no-print-directory
ifeq ($(MAKELEVEL)$(filter -j%,$(MAKEFLAGS)),0)
MAKEFLAGS += -j$(shell nproc)
endif
Q := $(if $(V),,@)

.DELETE_ON_ERROR:
.SECONDARY:
.PHONY: all demo install uninstall lint clean
all:

$(BUILD)/obj/%.o: %.cpp
	@mkdir -p $(@D) && echo "  CXX  $<"
	$(Q)$(CXX) -std=gnu++23 $(COMPILE_FLAGS) $(CXXFLAGS) $(LOCAL_FLAGS) -c $< -o $@

$(BUILD)/obj/%.o: %.c
	@mkdir -p $(@D) && echo "  CC   $<"
	$(Q)$(CC) -std=gnu11 $(COMPILE_FLAGS) $(CFLAGS) $(LOCAL_FLAGS) -c $< -o $@

include libhdc/build.mk
include $(filter-out libhdc/% tests/% $(BUILD)/%,$(wildcard */build.mk)) $(wildcard libhdc/*/build.mk)
include libhdc/install.mk tests/build.mk

ifneq ($(filter all install,$(or $(MAKECMDGOALS),all)),)
MISSING := $(shell scripts/missing '$(CLANG)' '$(BPFTOOL)' $(CXX) $(CPPFLAGS) $(CXXFLAGS))
$(if $(MISSING),$(error The build needs what Debian packages as: $(MISSING). \
	`scripts/deps build` installs that))
endif

demo:
	@scripts/deps build
	@$(MAKE) all
	@$(BUILD)/bin/hdcctl demo

lint:
	@scripts/deps build test lint vm bench
	+@scripts/lint

clean:
	rm -rf $(BUILD)

-include $(shell find $(BUILD)/obj -name '*.d' 2>/dev/null)
