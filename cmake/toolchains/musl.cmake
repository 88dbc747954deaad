# SPDX-License-Identifier: GPL-2.0 OR MIT
# Debian has musl but no C++ library for it. Zig builds one. The programs run on Debian's musl.
set(CMAKE_SYSTEM_NAME Linux)
execute_process(COMMAND "${CMAKE_CURRENT_LIST_DIR}/../../scripts/fetch-toolchain" musl
    OUTPUT_VARIABLE toolchain OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
set(CMAKE_C_COMPILER "${toolchain}/bin/zig" cc -target x86_64-linux-musl -dynamic)
set(CMAKE_CXX_COMPILER "${toolchain}/bin/zig" c++ -target x86_64-linux-musl -dynamic)

# Zig brings back the old function std::unexpected, which hides C++23's class of that name.
set(CMAKE_CXX_FLAGS_INIT -U_LIBCPP_ENABLE_CXX17_REMOVED_UNEXPECTED_FUNCTIONS)
