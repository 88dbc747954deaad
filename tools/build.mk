# SPDX-License-Identifier: GPL-2.0 OR MIT
HDCCTL := $(BUILD)/bin/hdcctl
HDCCTL_OBJECTS := $(call objects,$(wildcard tools/*.cpp tools/*/*.cpp) libhdc/base/environment)
HDCCTL_LIBS := -lfmt -lbpf -lelf

all: $(HDCCTL)

# Only the measuring loops need speed, and CLI11 and json.hpp are slow to optimize.
$(filter-out %/measure.o %/base/environment.o,$(HDCCTL_OBJECTS)): LOCAL_FLAGS += -O1 -g1
$(call objects,tools/main.cpp tools/json.cpp): LOCAL_FLAGS += -Og

$(call objects,tools/trace/tracer.cpp) tidy/tools/trace/tracer.cpp: $(SKELETON)
$(call objects,tools/trace/tracer.cpp) tidy/tools/trace/tracer.cpp: LOCAL_FLAGS += -isystem $(BUILD)/gen

$(HDCCTL): $(HDCCTL_OBJECTS) $(LIB_SHARED)
	@mkdir -p $(@D) && echo "  LD   $@"
	$(Q)$(LINK) $(HDCCTL_OBJECTS) $(LINK_LIBHDC) $(HDCCTL_LIBS) -o $@
