# SPDX-License-Identifier: GPL-2.0 OR MIT
set(CMAKE_SYSTEM_NAME Linux)
execute_process(COMMAND "${CMAKE_CURRENT_LIST_DIR}/../../scripts/fetch-toolchain" glibc-2.34
    OUTPUT_VARIABLE toolchain OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
set(CMAKE_C_COMPILER "${toolchain}/bin/x86_64-conda-linux-gnu-gcc")
set(CMAKE_CXX_COMPILER "${toolchain}/bin/x86_64-conda-linux-gnu-g++")

# The programs also run on that glibc and its C++ library, in place of this machine's.
set(glibc "${toolchain}/x86_64-conda-linux-gnu/sysroot/lib64")
set(CMAKE_EXE_LINKER_FLAGS_INIT "-Wl,--dynamic-linker=${glibc}/ld-linux-x86-64.so.2 \
-Wl,--disable-new-dtags,-rpath=${glibc}:${toolchain}/lib,-rpath-link=${toolchain}/lib")
