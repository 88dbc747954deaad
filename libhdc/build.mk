# SPDX-License-Identifier: GPL-2.0 OR MIT
SOVERSION := 0
LIB_SOURCES := $(filter-out libhdc/ascend/%,$(wildcard libhdc/*/*.cpp))
LIB_OBJECTS := $(call objects,$(LIB_SOURCES))
LIB_SHARED := $(BUILD)/lib/libhdc.so
LIB_STATIC := $(BUILD)/lib/libhdc.a

# For programs that run from the build tree.
LINK_LIBHDC := -L$(BUILD)/lib -lhdc -Wl,-rpath,$(abspath $(BUILD)/lib)

all: $(LIB_SHARED) $(LIB_STATIC)

# A vector load of fields that were just stored one by one waits for the store buffer to drain.
$(LIB_OBJECTS): LOCAL_FLAGS += -fno-tree-slp-vectorize
$(LIB_OBJECTS): LOCAL_FLAGS += -fPIC -fvisibility=hidden -fvisibility-inlines-hidden -fno-plt \
	-falign-functions=64

# Fork and thread-exit handlers point into the library, so it is never unloaded.
$(LIB_SHARED).$(VERSION): $(LIB_OBJECTS) libhdc/libhdc.map
	@mkdir -p $(@D) && echo "  LD   $@"
	$(Q)$(LINK) -shared -Wl,-soname,libhdc.so.$(SOVERSION),--version-script=libhdc/libhdc.map \
		-Wl,-z,nodelete,-z,now,-Bsymbolic-functions $(LIB_OBJECTS) -o $@

$(LIB_SHARED): $(LIB_SHARED).$(VERSION)
	$(Q)ln -sf $(<F) $@.$(SOVERSION) && ln -sf $(<F) $@

$(LIB_STATIC): $(LIB_OBJECTS)
	@mkdir -p $(@D) && echo "  AR   $@"
	$(Q)rm -f $@ && $(AR) qcs $@ $^
