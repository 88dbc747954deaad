# SPDX-License-Identifier: GPL-2.0 OR MIT
# Builds user space. The module is built by kbuild, through `make kmod`.
cmake_minimum_required(VERSION 3.22)
project(hdc VERSION 0.1.0 LANGUAGES CXX)

# A project that takes libhdc in gets the library alone, which needs only a compiler.
option(HDC_BUILD_TOOLS "Build hdcctl and its tracer" ${PROJECT_IS_TOP_LEVEL})
option(HDC_BUILD_ASCEND "Build the libraries that serve the Ascend calls" ${PROJECT_IS_TOP_LEVEL})
option(HDC_BUILD_EXAMPLES "Build the examples" ${PROJECT_IS_TOP_LEVEL})
option(HDC_BUILD_DOCS "Build the man pages" ${PROJECT_IS_TOP_LEVEL})
option(HDC_BUILD_TESTS "Build the tests" OFF)
option(HDC_BUILD_BENCH "Build the benchmark, which needs the tools and the Ascend libraries" OFF)
option(HDC_WERROR "Treat warnings as errors" OFF)
set(HDC_SANITIZE "" CACHE STRING "Sanitizers to build with, as -fsanitize takes them")

if(HDC_BUILD_EXAMPLES OR HDC_BUILD_TESTS)
    enable_language(C)
endif()

include(cmake/dependencies.cmake)
include(cmake/compiler.cmake)
include(cmake/install.cmake)

if(PROJECT_IS_TOP_LEVEL)
    set(CMAKE_ARCHIVE_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib")
    set(CMAKE_LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib")
endif()

# What `make` builds: everything that is switched on, except the tests and the benchmark.
add_custom_target(hdc_product)

add_subdirectory(libhdc)
if(HDC_BUILD_ASCEND)
    add_subdirectory(libhdc/ascend)
endif()
if(HDC_BUILD_TOOLS)
    add_subdirectory(bpf)
    add_subdirectory(tools)
endif()
if(HDC_BUILD_EXAMPLES)
    add_subdirectory(examples)
endif()
if(HDC_BUILD_DOCS)
    add_subdirectory(docs)
endif()
if(HDC_BUILD_TESTS)
    enable_testing()
    add_subdirectory(tests)
endif()
if(HDC_BUILD_BENCH)
    add_subdirectory(tests/bench bench)
endif()
