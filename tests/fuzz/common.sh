# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck shell=bash
# What the fuzzing scripts share. They run from the top of the tree.

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# build_fuzzer FOLDER builds FOLDER/tests/fuzzer.
build_fuzzer() {
    BUILD=$1 env -u CC -u CXX scripts/build --preset fuzz hdc_fuzzer >&2
}

# fuzz FOLDER TARGET LIBFUZZER-ARGUMENT... leaves its output in $work/log.
fuzz() {
    HDC_FUZZ_TARGET=$2 "$1/tests/fuzzer" -max_len=256 -timeout=60 -artifact_prefix="$1/$2-" \
        "${@:3}" >"$work/log" 2>&1
}
