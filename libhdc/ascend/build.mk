# SPDX-License-Identifier: GPL-2.0 OR MIT
# The Ascend libraries sit in a folder of their own, so that they never shadow a real driver.
ASCEND_DIR := $(BUILD)/lib/hdc/ascend
ASCEND_NAMES := ascend_hal ascendcl acl_tdt_queue
ASCEND_LIBS := $(ASCEND_NAMES:%=$(ASCEND_DIR)/lib%.so)
ASCEND_INCLUDES := -Ilibhdc/include/hdc/ascend

# $(call link-ascend,NAMES) links a program that runs from the build tree.
link-ascend = -L$(ASCEND_DIR) $(1:%=-l%) -Wl,-rpath,$(abspath $(ASCEND_DIR))

all: $(ASCEND_LIBS)

$(BUILD)/obj/libhdc/ascend/%.o: LOCAL_FLAGS += -fPIC -fvisibility=hidden \
	-fvisibility-inlines-hidden -fno-semantic-interposition -fno-plt

# They call libhdc.so by its C API, and carry their own copy of the few helpers that they share.
$(ASCEND_DIR)/libascend_hal.so: $(call objects,$(wildcard libhdc/ascend/hal/*.cpp) \
	$(addprefix libhdc/base/,deadline fd fork membarrier result))
$(ASCEND_DIR)/libascendcl.so: $(call objects,$(addprefix libhdc/ascend/acl/,buffers group runtime))
$(ASCEND_DIR)/libacl_tdt_queue.so: \
	$(call objects,$(addprefix libhdc/ascend/acl/,buffers group queues routes))

$(ASCEND_LIBS): $(ASCEND_DIR)/%.so: libhdc/ascend/%.map $(LIB_SHARED) \
	$(call objects,libhdc/ascend/environment libhdc/base/environment)
	@mkdir -p $(@D) && echo "  LD   $@"
	$(Q)$(LINK) -shared -Wl,-soname,$(@F),--version-script=$<,-rpath,'$$ORIGIN/../..' \
		-Wl,-z,nodelete,-z,now,-z,defs,-Bsymbolic-functions $(filter %.o,$^) \
		-L$(BUILD)/lib -lhdc -o $@

$(BUILD)/obj/examples/ascend_%.o: LOCAL_FLAGS += $(ASCEND_INCLUDES)
tidy/examples/ascend_%: LOCAL_FLAGS += $(ASCEND_INCLUDES)
$(BUILD)/examples/ascend_hdc $(BUILD)/examples/ascend_queue: $(ASCEND_LIBS)
$(BUILD)/examples/ascend_hdc: EXAMPLE_LIBS = $(call link-ascend,ascend_hal)
$(BUILD)/examples/ascend_queue: EXAMPLE_LIBS = $(call link-ascend,acl_tdt_queue ascendcl)
