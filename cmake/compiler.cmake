# SPDX-License-Identifier: GPL-2.0 OR MIT
# How all of libhdc is compiled. None of it reaches a project that takes libhdc in.
include_directories("${PROJECT_SOURCE_DIR}" "${PROJECT_SOURCE_DIR}/libhdc")
add_compile_definitions(HDC_VERSION="${PROJECT_VERSION}")
add_compile_options(-Wall -Wextra -Wshadow -Wformat=2 -Wundef)
if(HDC_WERROR)
    add_compile_options(-Werror)
elseif(NOT PROJECT_IS_TOP_LEVEL)
    add_compile_options(-Wno-error)
endif()

# The code needs exceptions, RTTI and GNU extensions, whatever such a project's own flags say.
add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:-fexceptions;-frtti;-Wno-pedantic>")

# Files reuse the names of their private helpers.
set(CMAKE_UNITY_BUILD OFF)

# Nobody wants a slow messaging library for not having chosen a build type.
foreach(language C CXX)
    if(NOT CMAKE_${language}_FLAGS MATCHES "(^| )-O")
        add_compile_options("$<$<AND:$<COMPILE_LANGUAGE:${language}>,$<CONFIG:>>:-O2;-g>")
    endif()
endforeach()

if(HDC_SANITIZE)
    add_compile_options(-fsanitize=${HDC_SANITIZE} -fno-sanitize-recover=all -Og -g1)
    add_link_options(-fsanitize=${HDC_SANITIZE})
    # UBSan's vptr check opens a pipe, and so reports false errors when descriptors run out.
    add_compile_options($<$<COMPILE_LANGUAGE:CXX>:-fno-sanitize=vptr>)
    # Instrumented code draws false warnings, and TSan warns of each fence that it ignores.
    add_compile_options("$<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized;-Wno-tsan>")
endif()

# For code that goes into a shared library.
function(hdc_compile_as_library target)
    set_target_properties(${target} PROPERTIES POSITION_INDEPENDENT_CODE ON
        CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
    target_include_directories(${target} PRIVATE "${PROJECT_SOURCE_DIR}/libhdc/include")
    target_compile_options(${target} PRIVATE -fno-plt)
endfunction()

# The library exports what the version script MAP lists. Fork and thread-exit handlers point into
# it, so it is never unloaded.
function(hdc_link_as_library target map)
    target_link_options(${target} PRIVATE "-Wl,--version-script=${map}"
        LINKER:-z,nodelete,-z,now,-Bsymbolic)
    set_target_properties(${target} PROPERTIES LINK_DEPENDS "${map}")
endfunction()
