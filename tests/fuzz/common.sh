# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck shell=bash
# What the fuzzing scripts share. They run from the top of the tree.

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# build_fuzzer FOLDER [MAKE-ARGUMENT...] builds FOLDER/tests/fuzzer, with the layers that it reaches.
build_fuzzer() {
    local sources=(libhdc/{base,endpoint,link,session,trace}/*.cpp
        libhdc/api/{connect,library,session,transfer}.cpp)
    make -s BUILD="$1" CXX=clang++-19 CXXFLAGS='-O1 -g1' LIB_SOURCES="${sources[*]}" \
        SANITIZE=address,undefined,fuzzer-no-link "${@:2}" "$1/tests/fuzzer" >&2
}

# fuzz FOLDER TARGET LIBFUZZER-ARGUMENT... leaves its output in $work/log.
fuzz() {
    HDC_FUZZ_TARGET=$2 "$1/tests/fuzzer" -max_len=256 -timeout=60 -artifact_prefix="$1/$2-" \
        "${@:3}" >"$work/log" 2>&1
}
