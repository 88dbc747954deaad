# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck shell=bash
# Runs cases of the ordinary suites many times over. HDC_SOAK_PERCENT shortens that.
. tests/support/tap.sh

# repeat SUITE CASE SCALE [RUNS]: that many runs at once share the scale, each with its own seed.
repeat() {
    local runs=${4:-1} started=() run failed=0
    local scale=$((($3 * ${HDC_SOAK_PERCENT:-100} - 1) / (100 * runs) + 1))
    for ((run = 0; run < runs; run++)); do
        HDC_TEST_SCALE=$scale HDC_TEST_SEED=$((${HDC_TEST_SEED:-1} + run)) \
            says 'PASSED  \] 1 test' "${BUILD:-build}/tests/$1_test" --gtest_filter="$2" &
        started+=($!)
    done
    for run in "${started[@]}"; do
        wait "$run" || failed=1
    done
    return $failed
}
