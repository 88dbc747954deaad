# SPDX-License-Identifier: GPL-2.0 OR MIT
# A project in plain C that takes libhdc in from the directory HDC.
cmake_minimum_required(VERSION 3.22)
project(parent LANGUAGES C)

include(FetchContent)
FetchContent_Declare(hdc SOURCE_DIR "${HDC}")
FetchContent_MakeAvailable(hdc)

add_executable(shared "${HDC}/examples/hello.c")
target_link_libraries(shared PRIVATE hdc::hdc)
add_executable(static "${HDC}/examples/hello.c")
target_link_libraries(static PRIVATE hdc::hdc_static)

add_subdirectory(cpp)
