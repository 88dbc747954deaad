# SPDX-License-Identifier: GPL-2.0 OR MIT
cmake_minimum_required(VERSION 3.16)
project(consumer LANGUAGES ${LANGUAGE})

find_package(hdc 99 QUIET)
if(hdc_FOUND)
    message(FATAL_ERROR "hdc ${hdc_VERSION} passed for version 99")
endif()
find_package(hdc 0.1 REQUIRED)

set(CMAKE_CXX_STANDARD 23)
add_executable(shared ${SOURCE})
target_link_libraries(shared PRIVATE hdc::hdc)
add_executable(static ${SOURCE})
target_link_libraries(static PRIVATE hdc::hdc_static)
