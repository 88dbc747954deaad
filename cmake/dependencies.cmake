# SPDX-License-Identifier: GPL-2.0 OR MIT
# Checks the platform, and finds what the parts that are switched on need.
include(CheckCXXSourceCompiles)

if(NOT CMAKE_SYSTEM_NAME STREQUAL Linux OR NOT CMAKE_SIZEOF_VOID_P EQUAL 8)
    message(FATAL_ERROR "libhdc needs a 64-bit Linux.")
endif()

set(CMAKE_CXX_STANDARD 23)
set(CMAKE_CXX_STANDARD_REQUIRED OFF)
set(CMAKE_CXX_EXTENSIONS ON)
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS ON)

# Sets RESULT if the code compiles. A failure is not cached, so installing what it lacked is enough.
function(hdc_check result code)
    check_cxx_source_compiles("${code}\nint main() {}" ${result})
    if(NOT ${result})
        unset(${result} CACHE)
    endif()
endfunction()

hdc_check(HDC_HAVE_EXPECTED "#include <expected>\nstd::expected<int, int> value;")
if(NOT HDC_HAVE_EXPECTED)
    message(FATAL_ERROR
        "libhdc needs C++23's std::expected, which ${CMAKE_CXX_COMPILER_ID} "
        "${CMAKE_CXX_COMPILER_VERSION} with these flags lacks. Set CXX to GCC 12, clang 19 or later.")
endif()

hdc_check(HDC_HAVE_SDT "#include <sys/sdt.h>")
if(NOT HDC_HAVE_SDT)
    message(NOTICE "libhdc is built without probes, so tracers will not see it: "
        "there is no sys/sdt.h (Debian: systemtap-sdt-dev).")
endif()

# Notes that OPTION lacks WHAT, unless the variable FOUND is true.
macro(hdc_require option found what)
    if(NOT ${found})
        string(APPEND hdc_missing "  ${option} needs ${what}\n")
    endif()
endmacro()

set(hdc_missing "")
if(HDC_BUILD_TOOLS OR HDC_BUILD_BENCH)
    find_package(PkgConfig QUIET)
endif()

if(HDC_BUILD_TOOLS)
    find_package(CLI11 2 QUIET)
    find_package(fmt QUIET)
    find_package(nlohmann_json QUIET)
    if(PKG_CONFIG_FOUND)
        pkg_check_modules(HDC_BPF QUIET IMPORTED_TARGET libbpf>=1.0 libelf)
    endif()
    find_program(HDC_CLANG clang)
    # Ubuntu's bpftool on the PATH is a wrapper that refuses to run without the tools for the
    # running kernel. Any of the real ones will do.
    file(GLOB hdc_linux_tools /usr/lib/linux-tools/*)
    find_program(HDC_BPFTOOL bpftool HINTS ${hdc_linux_tools})

    hdc_require(HDC_BUILD_TOOLS CLI11_FOUND "CLI11 2 (Debian: libcli11-dev)")
    hdc_require(HDC_BUILD_TOOLS fmt_FOUND "fmt (Debian: libfmt-dev)")
    hdc_require(HDC_BUILD_TOOLS nlohmann_json_FOUND "nlohmann_json (Debian: nlohmann-json3-dev)")
    hdc_require(HDC_BUILD_TOOLS HDC_BPF_FOUND
        "libbpf 1.0 and libelf, through pkg-config (Debian: libbpf-dev libelf-dev pkgconf)")
    hdc_require(HDC_BUILD_TOOLS HDC_CLANG "clang (Debian: clang)")
    hdc_require(HDC_BUILD_TOOLS HDC_BPFTOOL "bpftool (Debian: bpftool)")
endif()

if(HDC_BUILD_DOCS)
    find_program(HDC_AWK awk)
    hdc_require(HDC_BUILD_DOCS HDC_AWK "awk (Debian: mawk)")
endif()

if(HDC_BUILD_TESTS)
    set(HDC_GTEST_SOURCE "" CACHE PATH "GoogleTest's source, to build in place of an installed one")
    if(HDC_GTEST_SOURCE)
        find_file(HDC_GTEST_MAIN src/gtest_main.cc PATHS "${HDC_GTEST_SOURCE}"
            NO_DEFAULT_PATH NO_CMAKE_FIND_ROOT_PATH NO_CACHE)
        hdc_require(HDC_BUILD_TESTS HDC_GTEST_MAIN
            "GoogleTest's source in ${HDC_GTEST_SOURCE} (Debian: googletest)")
    else()
        find_package(GTest QUIET)
        hdc_require(HDC_BUILD_TESTS GTest_FOUND "GoogleTest (Debian: libgtest-dev)")
    endif()
    if(NOT CMAKE_CROSSCOMPILING)
        find_program(HDC_SPIN spin)
        hdc_require(HDC_BUILD_TESTS HDC_SPIN "Spin (Debian: spin)")
    endif()
endif()

if(HDC_BUILD_BENCH)
    if(PKG_CONFIG_FOUND)
        pkg_check_modules(HDC_PEERS QUIET IMPORTED_TARGET ucx libzmq)
    endif()
    find_library(HDC_ICEORYX iceoryx_binding_c)
    file(GLOB hdc_iceoryx_headers /usr/include/iceoryx/v*)
    find_path(HDC_ICEORYX_HEADERS iceoryx_binding_c/runtime.h HINTS ${hdc_iceoryx_headers})

    hdc_require(HDC_BUILD_BENCH HDC_PEERS_FOUND "UCX and ZeroMQ (Debian: libucx-dev libzmq3-dev)")
    hdc_require(HDC_BUILD_BENCH HDC_ICEORYX "iceoryx (Debian: libiceoryx-binding-c-dev)")
    hdc_require(HDC_BUILD_BENCH HDC_BUILD_TOOLS "HDC_BUILD_TOOLS")
    hdc_require(HDC_BUILD_BENCH HDC_BUILD_ASCEND "HDC_BUILD_ASCEND")
endif()

if(hdc_missing)
    message(FATAL_ERROR "Install what is missing, or set the option to OFF:\n${hdc_missing}"
        "On Debian and Ubuntu, `scripts/deps build` installs what the default options need.")
endif()
