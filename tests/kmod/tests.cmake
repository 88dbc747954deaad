# SPDX-License-Identifier: GPL-2.0 OR MIT
# These make raw ioctls and link no libhdc, which therefore cannot mask a fault of the module.
file(GLOB sources CONFIGURE_DEPENDS kmod/*_test.c)
list(APPEND sources kmod/fixture.c kmod/raw.c kmod/uring.c support/harness.c)

hdc_test_program(kmod/selftest ${sources})
hdc_test(hdc_kmod_selftest CASES STAGES vm oldest-vm)

hdc_test_program(kmod/stress kmod/stress.c kmod/raw.c kmod/uring.c)
hdc_test(hdc_kmod_stress STAGES vm)

add_custom_target(hdc_kmod_selftests)
add_dependencies(hdc_kmod_selftests hdc_kmod_selftest hdc_kmod_stress)

if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
    hdc_test_program(kmod/selftest32 ${sources})
    # gcc-multilib would supply asm/, but it cannot be installed beside a cross compiler.
    target_compile_options(hdc_kmod_selftest32 PRIVATE
        -m32 -D_FILE_OFFSET_BITS=64 -idirafter /usr/include/x86_64-linux-gnu)
    target_link_options(hdc_kmod_selftest32 PRIVATE -m32)
    set_target_properties(hdc_kmod_selftest32 PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
    hdc_test(hdc_kmod_selftest32 CASES STAGES vm)
    add_dependencies(hdc_kmod_selftests hdc_kmod_selftest32)
endif()

hdc_test(kmod/long-stress STAGES long)
hdc_test(kmod/planted-faults STAGES long)
hdc_test(kmod/vm-verdicts STAGES long)
