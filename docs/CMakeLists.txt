# SPDX-License-Identifier: GPL-2.0 OR MIT
# The reference and the section 3 pages both come from the comments in the C headers.
set(include "${PROJECT_SOURCE_DIR}/libhdc/include/hdc")
file(GLOB headers CONFIGURE_DEPENDS "${include}/*.h")
set(api "${PROJECT_SOURCE_DIR}/libhdc/libhdc.map" "${include}/hdc.h" ${headers})
list(REMOVE_DUPLICATES api)

set(generator "${CMAKE_CURRENT_SOURCE_DIR}/generator")
set(parse "${CMAKE_COMMAND}" -E env LC_ALL=C "${HDC_AWK}" -v release=${PROJECT_VERSION}
    -f "${generator}/parse.awk")

# The pages carry the date of the release, so that every build of it gives the same ones.
set(changelog "${PROJECT_SOURCE_DIR}/debian/changelog")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${changelog}")
file(STRINGS "${changelog}" trailer REGEX "^ -- " LIMIT_COUNT 1)
string(REGEX MATCH "[0-9]+ [A-Za-z]+ [0-9]+" date "${trailer}")

set(pages "${PROJECT_BINARY_DIR}/share/man/man3")
add_custom_command(OUTPUT "${pages}/libhdc.3"
    COMMAND "${CMAKE_COMMAND}" -E rm -rf "${pages}"
    COMMAND "${CMAKE_COMMAND}" -E make_directory "${pages}"
    COMMAND ${parse} -f "${generator}/man.awk" -v "directory=${pages}" -v "date=${date}" ${api}
    DEPENDS generator/parse.awk generator/man.awk "${changelog}" ${api} VERBATIM)
add_custom_command(OUTPUT reference.md
    COMMAND ${parse} -f "${generator}/markdown.awk" ${api} > reference.md
    DEPENDS generator/parse.awk generator/markdown.awk ${api} VERBATIM)

add_custom_target(hdc_docs ALL DEPENDS "${pages}/libhdc.3" reference.md)
add_dependencies(hdc_product hdc_docs)
install(DIRECTORY "${pages}" TYPE MAN)
