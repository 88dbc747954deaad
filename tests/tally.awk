# SPDX-License-Identifier: GPL-2.0 OR MIT
# Reads what run-each wrote. Prints "PASSED FAILED SKIPPED", and on stderr what went wrong.
# Takes the variables stage, expected (how many programs) and launcher_status.

# Reports a failure with the output since the last verdict.
function fail(what,    line) {
    print "FAILED " stage ": " what > "/dev/stderr"
    for (line = 0; line < kept; line++)
        if (line < 80 || line >= kept - 20)
            print "    " recent[line] > "/dev/stderr"
    failed++
    kept = 0
}

function count(verdict) {
    cases++
    if (verdict == "failed") {
        failed_cases++
        fail(program ": " $0)
    } else if (verdict == "skipped") {
        skipped++
    } else {
        passed++
    }
    kept = 0
}

function finish(status) {
    finished++
    if (status == 124)
        fail(program " ran out of time")
    else if (!cases && (status == 77 || skipped_whole))
        skipped++
    else if (status > 1 || (status == 1 && !failed_cases))
        fail(program " exited with " status)
    else if (format == "")
        passed++
    else if (!cases)
        fail(program " ran no test")
    else if (cases != planned)
        fail(program " reported " cases " of its " planned " tests")
    program = format = ""
    kept = 0
}

/^@@@ start / {
    program = $3
    cases = failed_cases = planned = skipped_whole = kept = 0
    next
}
/^@@@ status / { finish($3); next }

format == "" && /^\[==========\] Running / { format = "gtest"; planned = $3 }
format == "gtest" && /\[       OK \] .* ms\)$/ { count("passed"); next }
format == "gtest" && /\[  FAILED  \] .* ms\)$/ { count("failed"); next }
format == "gtest" && /\[  SKIPPED \] .* ms\)$/ { count("skipped"); next }

format == "" && /^(TAP version |1\.\.[0-9]|(not )?ok [0-9])/ { format = "tap" }
format == "tap" && /^1\.\.[0-9]/ { planned = substr($1, 4) + 0; skipped_whole = /^1\.\.0 # SKIP/ }
format == "tap" && /^ok( |$)/ { count(toupper($0) ~ /# SKIP/ ? "skipped" : "passed"); next }
format == "tap" && /^not ok( |$)/ { count("failed"); next }

/./ { recent[kept++] = $0 }

END {
    if (finished != expected)
        fail("only " finished + 0 " of " expected " programs finished")
    else if (launcher_status != 0)
        fail("the run as a whole ended with " launcher_status)
    print passed + 0, failed + 0, skipped + 0
}
