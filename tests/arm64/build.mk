# SPDX-License-Identifier: GPL-2.0 OR MIT
LONG_TESTS += tests/arm64/run

# Debian's GoogleTest is built for the host only.
$(BUILD)/googletest/libgtest.a:
	@mkdir -p $(@D) && echo "  CXX  $@"
	$(Q)$(CXX) -I/usr/src/googletest/googletest -c /usr/src/googletest/googletest/src/gtest-all.cc \
		-o $(@D)/gtest.o
	$(Q)$(AR) rcs $@ $(@D)/gtest.o
