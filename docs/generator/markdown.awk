# SPDX-License-Identifier: GPL-2.0 OR MIT
# Prints docs/reference.md from what parse.awk has read.

function mark(word,    bare) {
    sub(/^@/, "", word)
    bare = word
    sub(/\(\)$/, "", bare)
    return bare in entry_of ? "[`" word "`](#" bare ")" : "`" word "`"
}

function paragraphs(text) {
    gsub(/\n/, "\n\n", text)
    if (text != "")
        print "\n" marked(text)
}

function print_topic(i) {
    print "\n## " name[i]
    print "\n```c\n#include <" header[i] ">" (i in definitions ? "\n\n" definitions[i] : "\n") "```"
    paragraphs(body[i])
}

function print_entry(i,    n) {
    print "\n### " name[i]
    paragraphs(toupper(substr(summary[i], 1, 1)) substr(summary[i], 2) ".")
    print "\n```c\n" code[i] "\n```"
    for (n = 1; n <= members[i]; n++)
        print (n == 1 ? "\n" : "") "- `" member[i, n] "`: " marked(meaning[i, n])
    paragraphs(body[i])
    if (result[i] != "")
        paragraphs("Returns " result[i])
}

END {
    print "<!-- SPDX-License-Identifier: GPL-2.0 OR MIT -->"
    print "<!-- `make reference` writes this file from the comments in libhdc/include/hdc. -->"
    print "# C API reference\n"
    print "The same text is installed as man pages: start at `man 3 libhdc`. The rules under"
    print "[Sessions](#sessions) on errors, timeouts, threads and fork hold for every header.\n"
    print "| Topic | Header |\n|---|---|"
    for (i = 1; i <= entries; i++) {
        if (kind[i] == "topic") {
            anchor = tolower(name[i])
            gsub(/ /, "-", anchor)
            print "| [" name[i] "](#" anchor ") | `<" header[i] ">` |"
        }
    }
    for (i = 1; i <= entries; i++) {
        if (kind[i] == "topic")
            print_topic(i)
        else
            print_entry(i)
    }
}
