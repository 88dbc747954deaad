# SPDX-License-Identifier: GPL-2.0 OR MIT
# Where things are installed, and the files that tell other builds about it.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

# The loader searches the system's own directories, and distributions forbid a run path there.
if(CMAKE_INSTALL_FULL_LIBDIR MATCHES "^/usr/lib(64|/[^/]*-linux-[^/]*)?/?$")
    set(hdc_needs_run_path OFF)
else()
    set(hdc_needs_run_path ON)
endif()

# Installs a program, which finds libhdc.so wherever the two are moved together.
function(hdc_install_program target)
    if(hdc_needs_run_path)
        file(RELATIVE_PATH to_lib "${CMAKE_INSTALL_FULL_BINDIR}" "${CMAKE_INSTALL_FULL_LIBDIR}")
        set_target_properties(${target} PROPERTIES INSTALL_RPATH "$ORIGIN/${to_lib}")
    endif()
    install(TARGETS ${target})
endfunction()

# Installs NAME.pc from NAME.pc.in. It is written only then, since `cmake --install --prefix` can
# still change the prefix.
function(hdc_install_pkg_config name)
    foreach(directory LIBDIR INCLUDEDIR)
        string(REPLACE " " "\\ " path "${CMAKE_INSTALL_${directory}}")
        cmake_path(APPEND ${directory} [[${prefix}]] "${path}")
    endforeach()
    if(hdc_needs_run_path)
        set(RUN_PATH [[ -Wl,-rpath,${libdir}]])
    endif()
    set(PREFIX @PREFIX@)
    set(written "${CMAKE_CURRENT_BINARY_DIR}/${name}.pc")
    configure_file(${name}.pc.in "${written}.in" @ONLY)
    install(CODE "
        get_filename_component(PREFIX \"\${CMAKE_INSTALL_PREFIX}/\" ABSOLUTE)
        string(REPLACE \" \" [[\\ ]] PREFIX \"\${PREFIX}\")
        configure_file([[${written}.in]] [[${written}]] @ONLY)")
    install(FILES "${written}" DESTINATION "${CMAKE_INSTALL_LIBDIR}/pkgconfig")
endfunction()

if(PROJECT_IS_TOP_LEVEL)
    set(CMAKE_INSTALL_MESSAGE NEVER)
    install(CODE "set(libdir [[${CMAKE_INSTALL_LIBDIR}]])")
    install(CODE [[
        message(STATUS "Installing libhdc in $ENV{DESTDIR}${CMAKE_INSTALL_PREFIX}")
        cmake_path(APPEND libdir "${CMAKE_INSTALL_PREFIX}" "${libdir}")
        if("$ENV{DESTDIR}" STREQUAL "" AND NOT libdir MATCHES "^/usr/")
            message(STATUS "To build with it: export PKG_CONFIG_PATH='${libdir}/pkgconfig'")
        endif()]])
endif()
