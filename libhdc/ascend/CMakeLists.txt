# SPDX-License-Identifier: GPL-2.0 OR MIT
# The Ascend libraries sit in a folder of their own, so that they never shadow a real driver.
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib/hdc/ascend")
set(CMAKE_INSTALL_RPATH "$ORIGIN/../..")
set(headers "${PROJECT_SOURCE_DIR}/libhdc/include/hdc/ascend")
add_compile_options(-fno-semantic-interposition)

add_library(hdc_ascend_environment OBJECT environment.cpp)
add_library(hdc_ascend_buffers OBJECT acl/buffers.cpp acl/group.cpp)
hdc_compile_as_library(hdc_ascend_environment)
hdc_compile_as_library(hdc_ascend_buffers)

# All three libraries.
add_library(hdc_ascend INTERFACE)
add_library(hdc::ascend ALIAS hdc_ascend)
target_include_directories(hdc_ascend INTERFACE "${headers}")

function(hdc_add_ascend_library name)
    set(target hdc_${name})
    add_library(${target} SHARED ${ARGN} $<TARGET_OBJECTS:hdc_ascend_environment>)
    set_target_properties(${target} PROPERTIES OUTPUT_NAME ${name})
    hdc_compile_as_library(${target})
    hdc_link_as_library(${target} "${CMAKE_CURRENT_SOURCE_DIR}/lib${name}.map")
    target_link_libraries(${target} PUBLIC hdc PRIVATE hdc_helpers)
    # Clang leaves a sanitizer's symbols for the program to define.
    if(NOT HDC_SANITIZE)
        target_link_options(${target} PRIVATE LINKER:-z,defs)
    endif()
    target_link_libraries(hdc_ascend INTERFACE ${target})
    add_dependencies(hdc_product ${target})
    install(TARGETS ${target} DESTINATION "${CMAKE_INSTALL_LIBDIR}/hdc/ascend")
endfunction()

file(GLOB hal_sources CONFIGURE_DEPENDS hal/*.cpp)
hdc_add_ascend_library(acl_tdt_queue acl/queues.cpp acl/routes.cpp
    $<TARGET_OBJECTS:hdc_ascend_buffers>)
hdc_add_ascend_library(ascendcl acl/runtime.cpp $<TARGET_OBJECTS:hdc_ascend_buffers>)
hdc_add_ascend_library(ascend_hal ${hal_sources})

install(DIRECTORY "${headers}" DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}/hdc")
hdc_install_pkg_config(libhdc-ascend)
