# SPDX-License-Identifier: GPL-2.0 OR MIT
add_library(hdc_ascend_fixture OBJECT EXCLUDE_FROM_ALL ascend/fixture.c support/harness.c)

file(GLOB sources CONFIGURE_DEPENDS ascend/hal*.c)
hdc_test_program(ascend_hal_test ${sources})
target_link_libraries(hdc_ascend_hal_test PRIVATE hdc_ascend_fixture hdc::ascend)
hdc_test(hdc_ascend_hal_test CASES STAGES native asan tsan vm oldest-vm)

file(GLOB sources CONFIGURE_DEPENDS ascend/queue*.c)
hdc_test_program(ascend_queue_test ${sources})
target_link_libraries(hdc_ascend_queue_test PRIVATE hdc_ascend_fixture hdc::ascend)
hdc_test(hdc_ascend_queue_test CASES STAGES native asan tsan vm)

hdc_test_program(ascend_loading_test ascend/loading.c)
target_link_libraries(hdc_ascend_loading_test PRIVATE hdc_ascend_fixture)
target_include_directories(hdc_ascend_loading_test PRIVATE
    $<TARGET_PROPERTY:hdc::ascend,INTERFACE_INCLUDE_DIRECTORIES>)
target_compile_definitions(hdc_ascend_loading_test PRIVATE
    ASCEND_DIR="$<TARGET_FILE_DIR:hdc_ascend_hal>")
get_target_property(libraries hdc::ascend INTERFACE_LINK_LIBRARIES)
hdc_test(hdc_ascend_loading_test CASES STAGES native vm NEEDS ${libraries})

hdc_test_program(ascend_old_abi_test ascend/old_abi.cpp)
target_link_libraries(hdc_ascend_old_abi_test PRIVATE hdc::ascend)
hdc_test(hdc_ascend_old_abi_test STAGES native)

set_source_files_properties(ascend/loading.c ascend/old_abi.cpp PROPERTIES
    COMPILE_OPTIONS -pedantic-errors)

hdc_test(ascend/exports STAGES native NEEDS ${libraries})
