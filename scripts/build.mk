# SPDX-License-Identifier: GPL-2.0 OR MIT
# clang-tidy sees each source with the warnings of the build, so they are errors here.
# A folder adds flags for its own through `tidy/FOLDER/%: LOCAL_FLAGS += ...`.
TIDY = clang-tidy-19 --quiet --checks='clang-diagnostic-*' $* -- \
	$(INCLUDES) -Itests $(DEFINES) $(WARNINGS) -fno-caret-diagnostics $(LOCAL_FLAGS)

tidy/%:
	@echo "  TIDY $*"
	$(Q)$(TIDY) $(if $(filter %.c,$*),-std=gnu11,-std=gnu++23)
