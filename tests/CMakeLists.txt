# SPDX-License-Identifier: GPL-2.0 OR MIT
# Each test program names the stages that run it:
#   native      on this machine
#   asan, tsan  in the builds with those sanitizers; under TSan, the cases with "Thread" in the name
#   vm          on the module, under each kernel
#   oldest-vm   also under the oldest kernel
#   long        by `make test-long`
# `ctest` runs the stage that suits the build, and `ctest -C STAGE` another.
set(stages native asan tsan vm oldest-vm long)
if(HDC_SANITIZE MATCHES address)
    set(default_stage asan)
elseif(HDC_SANITIZE MATCHES thread)
    set(default_stage tsan)
else()
    set(default_stage native)
endif()

# The target hdc_tests_STAGE builds what that stage runs.
foreach(stage IN LISTS stages)
    add_custom_target(hdc_tests_${stage})
endforeach()
add_custom_target(hdc_tests ALL)
add_dependencies(hdc_tests hdc_tests_${default_stage})

# hdc_test(PROGRAM [CASES] STAGES stage... [NEEDS target...])
# PROGRAM is a target, or a script in this folder. It passes by exiting with 0, and skips with 77.
# With CASES, it lists its cases as GoogleTest does, and each of them is a test.
function(hdc_test program)
    cmake_parse_arguments(PARSE_ARGV 1 test CASES "" "STAGES;NEEDS")
    if(TARGET ${program})
        set(path $<TARGET_FILE:${program}>)
        list(APPEND test_NEEDS ${program})
    else()
        set(path "${CMAKE_CURRENT_SOURCE_DIR}/${program}")
    endif()
    foreach(stage IN LISTS test_STAGES)
        if(test_NEEDS)
            add_dependencies(hdc_tests_${stage} ${test_NEEDS})
        endif()
    endforeach()
    set(programs "${programs}add_program([[${path}]] ${test_CASES} ${test_STAGES})\n" PARENT_SCOPE)
endfunction()

# Builds tests/NAME as the target hdc_NAME.
function(hdc_test_program name)
    string(REPLACE / _ target hdc_${name})
    add_executable(${target} EXCLUDE_FROM_ALL ${ARGN})
    cmake_path(GET name PARENT_PATH folder)
    cmake_path(GET name FILENAME name)
    set_target_properties(${target} PROPERTIES OUTPUT_NAME ${name}
        RUNTIME_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}/${folder}")
endfunction()

# hdc_gtest_suite(FOLDER LIBRARY...) builds that folder's sources as the target hdc_FOLDER_test.
function(hdc_gtest_suite folder)
    file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
    list(REMOVE_ITEM sources ${shared_sources})
    hdc_test_program(${folder}_test ${sources})
    target_link_libraries(hdc_${folder}_test PRIVATE hdc_test_support ${ARGN})
    target_precompile_headers(hdc_${folder}_test REUSE_FROM hdc_test_header)
endfunction()

# hdc_test_helper(NAME SOURCE...) compiles sources that several suites link.
function(hdc_test_helper name)
    list(TRANSFORM ARGN PREPEND "${CMAKE_CURRENT_SOURCE_DIR}/")
    add_library(hdc_test_${name} OBJECT EXCLUDE_FROM_ALL ${ARGN})
    target_link_libraries(hdc_test_${name} PUBLIC GTest::gtest_main)
    set(shared_sources ${shared_sources} ${ARGN} PARENT_SCOPE)
endfunction()

include_directories(. "${PROJECT_SOURCE_DIR}/libhdc/include")
add_compile_definitions($<$<COMPILE_LANGUAGE:C>:_GNU_SOURCE>)
# Tests name only the fields that matter, and GoogleTest's assertions hide an `else`.
add_compile_options(-O0 -g1 -Wno-missing-field-initializers -Wno-dangling-else)

if(HDC_GTEST_SOURCE)
    add_library(hdc_gtest STATIC EXCLUDE_FROM_ALL
        "${HDC_GTEST_SOURCE}/src/gtest-all.cc" "${HDC_GTEST_MAIN}")
    add_library(GTest::gtest_main ALIAS hdc_gtest)
    target_include_directories(hdc_gtest SYSTEM
        PUBLIC "${HDC_GTEST_SOURCE}/include" PRIVATE "${HDC_GTEST_SOURCE}")
    target_compile_options(hdc_gtest PRIVATE -w)
endif()

# The module's selftests come first: if it is broken, they say how.
include(kmod/tests.cmake)
include(suites.cmake)
if(HDC_BUILD_ASCEND)
    include(ascend/tests.cmake)
endif()

# Each example starts its own peer and checks its result.
if(HDC_BUILD_EXAMPLES)
    get_directory_property(examples DIRECTORY ../examples BUILDSYSTEM_TARGETS)
    foreach(example IN LISTS examples)
        hdc_test(${example} STAGES native vm oldest-vm)
    endforeach()
endif()

# These scripts use the tools of this machine.
if(NOT CMAKE_CROSSCOMPILING)
    hdc_test(models/check STAGES native)
    hdc_test(soak/named-tests STAGES native)
    hdc_test(install/headers STAGES native)
    hdc_test(install/subproject STAGES native)
    hdc_test(install/dependencies STAGES native)
    hdc_test(process/run CASES STAGES native NEEDS hdc hdc_static)
    if(HDC_BUILD_TOOLS AND HDC_BUILD_ASCEND AND HDC_BUILD_DOCS)
        hdc_test(install/interface STAGES native NEEDS hdc_product)
        hdc_test(install/from-build STAGES native NEEDS hdc_product)
    endif()

    hdc_test(soak/kills STAGES long NEEDS hdc_session_test hdc_jetty_test hdc_queue_test)
    hdc_test(soak/races STAGES long NEEDS hdc_session_test hdc_jetty_test hdc_queue_test)
    foreach(script models/check-deeper fuzz/run fuzz/planted-fault install/from-clone
            install/newcomer package/policy package/run)
        hdc_test(${script} STAGES long)
    endforeach()
endif()

configure_file(discover.cmake.in discover.cmake.in @ONLY)
file(GENERATE OUTPUT discover.cmake INPUT "${CMAKE_CURRENT_BINARY_DIR}/discover.cmake.in")
set_directory_properties(PROPERTIES TEST_INCLUDE_FILES "${CMAKE_CURRENT_BINARY_DIR}/discover.cmake")
