# SPDX-License-Identifier: GPL-2.0 OR MIT
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_executable(hdcctl ${sources})
set_target_properties(hdcctl PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
target_include_directories(hdcctl SYSTEM PRIVATE "${PROJECT_BINARY_DIR}/bpf")
target_link_libraries(hdcctl PRIVATE hdc hdc_helpers CLI11::CLI11 fmt::fmt
    nlohmann_json::nlohmann_json PkgConfig::HDC_BPF)
add_dependencies(hdcctl hdc_skeleton)
add_dependencies(hdc_product hdcctl)

# Only the measuring loops need speed, and CLI11 and json.hpp are slow to optimize.
list(FILTER sources EXCLUDE REGEX "/measure.cpp$")
set_source_files_properties(${sources} PROPERTIES COMPILE_OPTIONS "-O1;-g1")
set_source_files_properties(main.cpp json.cpp PROPERTIES COMPILE_OPTIONS "-Og;-g1")

hdc_install_program(hdcctl)
install(FILES hdcctl.1 DESTINATION "${CMAKE_INSTALL_MANDIR}/man1")
install(FILES hdcctl.bash RENAME hdcctl
    DESTINATION "${CMAKE_INSTALL_DATADIR}/bash-completion/completions")
