# SPDX-License-Identifier: GPL-2.0 OR MIT
# dpkg-buildpackage writes in and beside its source tree, so it gets a copy.
DEB_SOURCE := $(BUILD)/deb/libhdc-$(VERSION)

.PHONY: deb
deb:
	@scripts/deps build package
	$(Q)rm -rf $(BUILD)/deb $(BUILD)/*.deb && mkdir -p $(DEB_SOURCE)
	$(Q)cp -a $(filter-out build $(firstword $(subst /, ,$(BUILD))),$(wildcard *)) $(DEB_SOURCE)
	$(Q)cd $(DEB_SOURCE) && env $(addprefix -u ,MAKEFLAGS MAKELEVEL DESTDIR $(INSTALL_VARIABLES)) \
		dpkg-buildpackage --build=binary --no-sign
	$(Q)find $(BUILD)/deb -maxdepth 1 -name "*.deb" ! -name "*-dbgsym_*" -exec mv -t $(BUILD) {} +
	@ls $(BUILD)/*.deb
