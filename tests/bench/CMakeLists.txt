# SPDX-License-Identifier: GPL-2.0 OR MIT
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(hdc_bench ${sources})
set_target_properties(hdc_bench PROPERTIES
    OUTPUT_NAME bench RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests")
target_include_directories(hdc_bench PRIVATE ..)
target_include_directories(hdc_bench SYSTEM PRIVATE "${HDC_ICEORYX_HEADERS}")
target_compile_options(hdc_bench PRIVATE -O2 -g1 -Wno-missing-field-initializers)
target_compile_definitions(hdc_bench PRIVATE
    UNPROBED_LIBRARY="$<TARGET_FILE:hdc_unprobed>" HDCCTL="$<TARGET_FILE:hdcctl>")
target_link_libraries(hdc_bench PRIVATE hdc hdc::ascend nlohmann_json::nlohmann_json
    PkgConfig::HDC_PEERS "${HDC_ICEORYX}")
add_dependencies(hdc_bench hdc_unprobed hdcctl)
