# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck shell=bash
# For test scripts: `check` or `check_that` runs one case, and `finish` comes last.

cases=0 failures=0

# check FUNCTION [ARGUMENT...]: the words are its title too.
check() {
    check_that "${*//_/ }" "$@"
}

# check_that TITLE COMMAND...: it fails at its first command that fails, and only then shows its
# output. The caller must not have `set -e`.
check_that() {
    local output title=$1
    shift
    output=$(
        exec 2>&1
        set -eEo pipefail
        shopt -s inherit_errexit
        trap 'echo "failed at ${BASH_SOURCE[0]}:$LINENO: $BASH_COMMAND" >&2' ERR
        "$@"
    )
    # shellcheck disable=SC2181 # Within a condition, `set -e` would have no effect.
    if (($? == 0)); then
        echo "ok $((++cases)) - $title"
    else
        echo "# ${output//$'\n'/$'\n# '}"
        echo "not ok $((++cases)) - $title"
        ((++failures))
    fi
}

# prints_nothing COMMAND...: it may fail, as grep does when it finds nothing.
prints_nothing() {
    local output
    output=$("$@" 2>&1 || true)
    [[ ! $output ]] || { echo "$output" && return 1; }
}

# says PATTERN COMMAND...: it succeeds, and its output matches.
says() {
    local output
    output=$("${@:2}" 2>&1) && [[ $output =~ $1 ]] && return
    printf 'wanted success and /%s/, got:\n%s\n' "$1" "$output"
    return 1
}

finish() {
    echo "1..$cases"
    ((failures == 0))
}
