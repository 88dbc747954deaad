# SPDX-License-Identifier: GPL-2.0 OR MIT
# These reach the script through its environment, so the directories may hold spaces. They are not
# exported to all, or a make that a test or a package starts would inherit this one's directories.
INSTALL_VARIABLES := BUILD VERSION SOVERSION ASCEND_LIBS PREFIX BINDIR LIBDIR INCLUDEDIR DATADIR
$(foreach name,$(INSTALL_VARIABLES),$(eval install uninstall: export $(name) := $$($(name))))

install: $(LIB_SHARED) $(LIB_STATIC) $(ASCEND_LIBS) $(HDCCTL_OBJECTS) $(MAN_PAGES)
	$(Q)scripts/install add $(LINK) $(HDCCTL_OBJECTS) -L$(BUILD)/lib -lhdc $(HDCCTL_LIBS)

uninstall: $(MAN_PAGES)
	$(Q)scripts/install remove
