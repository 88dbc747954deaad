# SPDX-License-Identifier: GPL-2.0 OR MIT
# libbpf takes the kernel's names for processors.
string(REGEX REPLACE "^x86_64$" x86 architecture ${CMAKE_SYSTEM_PROCESSOR})
string(REGEX REPLACE "^aarch64$" arm64 architecture ${architecture})
string(REGEX REPLACE "^riscv64$" riscv architecture ${architecture})
list(TRANSFORM HDC_BPF_INCLUDE_DIRS PREPEND -isystem OUTPUT_VARIABLE libbpf_headers)
set(here "${CMAKE_CURRENT_BINARY_DIR}")

add_custom_command(OUTPUT tracer.bpf.o
    COMMAND "${HDC_CLANG}" -target bpf -O2 -g -Wall $<$<BOOL:${HDC_WERROR}>:-Werror>
        -D__TARGET_ARCH_${architecture} "-I${PROJECT_SOURCE_DIR}/libhdc" ${libbpf_headers}
        -idirafter /usr/include/${CMAKE_LIBRARY_ARCHITECTURE} -MMD -MF tracer.bpf.d
        -c "${CMAKE_CURRENT_SOURCE_DIR}/tracer.bpf.c" -o "${here}/tracer.bpf.o"
    DEPENDS tracer.bpf.c DEPFILE tracer.bpf.d COMMAND_EXPAND_LISTS VERBATIM)

# Linking leaves the DWARF out.
add_custom_command(OUTPUT tracer.skel.h
    COMMAND "${HDC_BPFTOOL}" gen object tracer.o tracer.bpf.o
    COMMAND "${HDC_BPFTOOL}" gen skeleton tracer.o name tracer_bpf > tracer.skel.h
    DEPENDS "${here}/tracer.bpf.o" VERBATIM)
add_custom_target(hdc_skeleton DEPENDS tracer.skel.h)

# hdcctl looks for the scripts in ../share/hdc/bpf from where it is itself.
file(GLOB scripts CONFIGURE_DEPENDS *.bt)
foreach(script IN LISTS scripts)
    cmake_path(GET script FILENAME name)
    configure_file("${script}" "${PROJECT_BINARY_DIR}/share/hdc/bpf/${name}" COPYONLY)
endforeach()
cmake_path(SET destination NORMALIZE "${CMAKE_INSTALL_BINDIR}/../share/hdc/bpf")
install(PROGRAMS ${scripts} DESTINATION "${destination}")
