# SPDX-License-Identifier: GPL-2.0 OR MIT
# The directories reach the script through its environment, so they may hold spaces.
install uninstall: export VERSION := $(VERSION)
install uninstall: export SOVERSION := $(SOVERSION)
install uninstall: export ASCEND_LIBS := $(ASCEND_LIBS)
export PREFIX BINDIR LIBDIR INCLUDEDIR DATADIR

install: $(LIB_SHARED) $(LIB_STATIC) $(ASCEND_LIBS) $(HDCCTL_OBJECTS) $(MAN_PAGES)
	$(Q)BUILD=$(BUILD) scripts/install add $(LINK) $(HDCCTL_OBJECTS) -L$(BUILD)/lib -lhdc $(HDCCTL_LIBS)

uninstall: $(MAN_PAGES)
	$(Q)BUILD=$(BUILD) scripts/install remove
