# SPDX-License-Identifier: GPL-2.0 OR MIT
set(soversion 0)
# These know nothing of sessions or groups.
file(GLOB base_sources CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}"
    base/*.cpp wait/*.cpp completion/member.cpp completion/queue.cpp)
file(GLOB sources CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" */*.cpp)
list(FILTER sources EXCLUDE REGEX "^ascend/")
list(REMOVE_ITEM sources ${base_sources})

function(hdc_add_objects name)
    add_library(${name} OBJECT EXCLUDE_FROM_ALL ${ARGN})
    hdc_compile_as_library(${name})
    # A vector load of fields that were just stored one by one waits for the store buffer to drain.
    target_compile_options(${name} PRIVATE -fno-tree-slp-vectorize -falign-functions=64)
    target_compile_definitions(${name} PRIVATE $<$<BOOL:${HDC_HAVE_SDT}>:HDC_HAVE_SDT>)
endfunction()

function(hdc_add_shared name objects)
    add_library(${name} SHARED ${ARGN} $<TARGET_OBJECTS:hdc_base> $<TARGET_OBJECTS:${objects}>)
    hdc_link_as_library(${name} "${CMAKE_CURRENT_SOURCE_DIR}/libhdc.map")
endfunction()

hdc_add_objects(hdc_base ${base_sources})
hdc_add_objects(hdc_objects ${sources})
# Parsing these is much of the time that a source takes.
target_precompile_headers(hdc_base PRIVATE <algorithm> <array> <atomic> <expected> <functional>
    <memory> <mutex> <optional> <span> <string> <vector>)
target_precompile_headers(hdc_objects REUSE_FROM hdc_base)

hdc_add_shared(hdc hdc_objects)
set_target_properties(hdc PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION ${soversion})

add_library(hdc_static STATIC $<TARGET_OBJECTS:hdc_base> $<TARGET_OBJECTS:hdc_objects>)
set_target_properties(hdc_static PROPERTIES OUTPUT_NAME hdc)
# The C++ runtime is named, so that a project in plain C can link this too.
set(runtime ${CMAKE_CXX_IMPLICIT_LINK_LIBRARIES})
list(FILTER runtime INCLUDE REGEX "^(stdc[+][+]|c[+][+]|m)$")
list(REMOVE_DUPLICATES runtime)
list(TRANSFORM runtime PREPEND -l)
target_link_libraries(hdc_static INTERFACE ${runtime})
list(JOIN runtime " " RUNTIME)

foreach(library hdc hdc_static)
    add_library(hdc::${library} ALIAS ${library})
    target_include_directories(${library} INTERFACE
        "$<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>")
    add_dependencies(hdc_product ${library})
endforeach()

# hdcctl and the Ascend libraries call libhdc.so by its C API, and take their own copy of the few
# helpers that they share with it from this archive.
add_library(hdc_helpers STATIC EXCLUDE_FROM_ALL $<TARGET_OBJECTS:hdc_base>)

# The benchmark's yardstick for what the probes cost.
if(HDC_BUILD_BENCH)
    hdc_add_objects(hdc_unprobed_objects ${sources})
    target_compile_definitions(hdc_unprobed_objects PRIVATE HDC_NO_PROBES)
    set_target_properties(hdc_unprobed_objects PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
    hdc_add_shared(hdc_unprobed hdc_unprobed_objects EXCLUDE_FROM_ALL)
endif()

set(package_directory "${CMAKE_INSTALL_LIBDIR}/cmake/hdc")
install(TARGETS hdc hdc_static EXPORT hdc INCLUDES DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}")
install(DIRECTORY include/hdc TYPE INCLUDE PATTERN ascend EXCLUDE)
install(EXPORT hdc NAMESPACE hdc:: FILE hdcConfig.cmake DESTINATION "${package_directory}")
write_basic_package_version_file(hdcConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(FILES "${CMAKE_CURRENT_BINARY_DIR}/hdcConfigVersion.cmake"
    DESTINATION "${package_directory}")
hdc_install_pkg_config(libhdc)
