# SPDX-License-Identifier: GPL-2.0 OR MIT
# Usage: cmake -DBUILD=DIRECTORY -P cmake/uninstall.cmake
# Removes what that build would install. A trial installation lists the files, because the real
# one may have come from another build directory.
cmake_minimum_required(VERSION 3.22)
cmake_path(ABSOLUTE_PATH BUILD)
set(staging "$ENV{DESTDIR}")

set(ENV{DESTDIR} "${BUILD}/trial-installation")
file(REMOVE "${BUILD}/install_manifest.txt")
execute_process(COMMAND "${CMAKE_COMMAND}" --install "${BUILD}"
    OUTPUT_QUIET COMMAND_ERROR_IS_FATAL ANY)
file(REMOVE_RECURSE "$ENV{DESTDIR}")
file(STRINGS "${BUILD}/install_manifest.txt" files ENCODING UTF-8)

list(TRANSFORM files PREPEND "${staging}")
execute_process(COMMAND rm -f -- ${files} COMMAND_ERROR_IS_FATAL ANY)

# Our own folders go too, if they are empty. Those such as bin/ are shared, and stay.
foreach(path IN LISTS files)
    cmake_path(GET path PARENT_PATH path)
    while(path MATCHES "/hdc(/|$)")
        execute_process(COMMAND rmdir -- "${path}" ERROR_QUIET)
        cmake_path(GET path PARENT_PATH path)
    endwhile()
endforeach()
