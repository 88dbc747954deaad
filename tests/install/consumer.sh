# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck shell=bash disable=SC2046 # pkg-config prints lists.
# What a user does with an installed libhdc. The cases run in a directory that holds a copy of
# examples/ and of consumer/, with $prefix and $libdir naming the installation.
# shellcheck disable=SC2154

# Whatever started the test, nothing may be installed outside the scratch directory.
unset MAKEFLAGS MAKELEVEL DESTDIR PREFIX BINDIR LIBDIR INCLUDEDIR DATADIR LD_LIBRARY_PATH
declare -A source_in=([C]=examples/hello.c [CXX]=examples/zero_copy.cpp)
declare -A compiler_of=([C]="${CC:-cc} -std=gnu11" [CXX]="${CXX:-c++} -std=c++23")

flags() {
    PKG_CONFIG_LIBDIR=$libdir/pkgconfig pkg-config "$@"
}

runs_on_the_installed_library() {
    says "libhdc.so.0 => $prefix/" ldd "$1"
    "$@"
}

runs_without_the_library() {
    prints_nothing grep libhdc <(readelf -d "$1")
    "$@"
}

pkg_config_links_shared_and_static_from() {
    ${compiler_of[$1]} -c "${source_in[$1]}" $(flags --cflags libhdc) -o program.o
    ${compiler_of[$1]} program.o $(flags --libs libhdc) -o shared
    runs_on_the_installed_library ./shared
    ${compiler_of[$1]} program.o -static $(flags --static --libs libhdc) -o static
    runs_without_the_library ./static
}

cmake_links_shared_and_static_from() {
    cmake -S consumer -B "cmake-$1" -DCMAKE_PREFIX_PATH="$prefix" -DLANGUAGE="$1" \
        -DSOURCE="$PWD/${source_in[$1]}"
    cmake --build "cmake-$1" --parallel
    runs_on_the_installed_library "cmake-$1/shared"
    runs_without_the_library "cmake-$1/static"
}

ascend_programs_need_only_pkg_config() {
    local source
    for source in examples/ascend_*.c; do
        ${compiler_of[C]} "$source" $(flags --cflags --libs libhdc-ascend) -o ascend
        runs_on_the_installed_library ./ascend
    done
}

hdcctl_runs_and_has_its_files() {
    runs_on_the_installed_library "$prefix/bin/hdcctl" ls
    (cd "$prefix/share" &&
        ls hdc/bpf/send.bt man/man1/hdcctl.1 man/man3/hdc_send.3 bash-completion/completions/hdcctl)
}

run_paths_are_relative() {
    find "$prefix/bin" "$libdir" -type f \( -executable -o -name '*.so*' \) -exec readelf -d {} + >dynamic
    grep RUNPATH dynamic
    prints_nothing grep -E 'R(UN)?PATH.*(\[|:)/' dynamic
}

# Directories such as bin/ may be shared with others, so those stay.
nothing_is_left_in() {
    prints_nothing find "$1" -mindepth 1 ! -type d -o -name '*hdc*'
}

# enter_workshop DIRECTORY: run from the top of the source tree.
enter_workshop() {
    mkdir "$1" && cp -r examples tests/install/consumer "$1" && cd "$1" || exit
}
