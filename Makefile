# SPDX-License-Identifier: GPL-2.0 OR MIT
# The commands of the manual. CMake builds user space, and kbuild the module.

export BUILD ?= build

MAKEFLAGS += --no-builtin-rules --no-print-directory
ifeq ($(MAKELEVEL)$(filter -j%,$(MAKEFLAGS)),0)
MAKEFLAGS += -j$(shell nproc)
endif

# The goals share one build directory, so they take turns. Each still uses all the jobs.
.NOTPARALLEL:
.PHONY: all demo install uninstall reference kmod kmod-selftests deb lint bench charts clean \
	test test-native test-asan test-tsan test-vm test-long

all:
	+@scripts/build hdc_product

demo:
	@scripts/deps build
	+@scripts/build -DHDC_BUILD_TOOLS=ON hdc_product
	@$(BUILD)/bin/hdcctl demo

# Not every shell expands the tilde in an argument of make.
override export DESTDIR := $(patsubst ~/%,$(HOME)/%,$(DESTDIR))
RENEW_LOADER_CACHE = $(if $(DESTDIR),,$(if $(filter /usr%,$(or $(PREFIX),/usr)), \
	[ $$(id -u) != 0 ] || PATH=$$PATH:/sbin ldconfig))

# An earlier `sudo make install` leaves a manifest that only root may overwrite.
install: all
	@rm -f $(BUILD)/install_manifest.txt && umask 022 && cmake --install $(BUILD)
	@$(RENEW_LOADER_CACHE)

uninstall: all
	@cmake -DBUILD=$(BUILD) -P cmake/uninstall.cmake
	@$(RENEW_LOADER_CACHE)

reference:
	+@scripts/build -DHDC_BUILD_DOCS=ON hdc_docs
	@cp $(BUILD)/docs/reference.md docs

# Without KDIR: the running kernel, or else the one that scripts/vm boots.
kmod:
	@mkdir -p $(BUILD) && module=$$(scripts/build-kmod $(KDIR)) && \
		ln -sfr "$$module" $(BUILD)/hdc.ko && echo "$(BUILD)/hdc.ko is $$module"

kmod-selftests:
	@scripts/deps build test vm
	+@scripts/build -DHDC_BUILD_TESTS=ON hdc_kmod_selftests

deb:
	@scripts/deps build package
	@scripts/build-packages

test: STAGES := native asan tsan 6.1 6.12 $(MORE_STAGES)
test-native test-asan test-tsan: STAGES = $(@:test-%=%)
test-vm: STAGES := 6.1 6.12
test-long: STAGES := long debug glibc-2.34 musl newest-kernel rt arm64

test test-native test-asan test-tsan test-vm test-long:
	+@tests/run $(STAGES)

lint:
	@scripts/deps build test lint vm bench
	+@scripts/lint

bench:
	@scripts/deps build vm bench
	+@scripts/build -DHDC_BUILD_BENCH=ON hdc_bench
	@scripts/vm env HDC_BACKEND=kmod $(BUILD)/tests/bench --module --passes 1 \
		--json $(BUILD)/bench-module.json >/dev/null
	@$(BUILD)/tests/bench $(PASSES:%=--passes %) --include $(BUILD)/bench-module.json \
		--json $(BUILD)/bench.json

# Redraws the manual's charts from the last run of `make bench`.
charts:
	@scripts/deps charts
	scripts/charts $(BUILD)/bench.json docs

clean:
	rm -rf $(BUILD)
