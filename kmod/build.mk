# SPDX-License-Identifier: GPL-2.0 OR MIT

# Without KDIR: the running kernel, or else the one that scripts/vm boots.
.PHONY: kmod
kmod:
	@module=$$(scripts/build-kmod $(KDIR)) && ln -sfr "$$module" $(BUILD)/hdc.ko && \
		echo "$(BUILD)/hdc.ko is $$module"
