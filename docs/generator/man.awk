# SPDX-License-Identifier: GPL-2.0 OR MIT
# Writes a page for each function and type that parse.awk has read, and libhdc.3 over them all.
# Takes the variables directory, release and date, as in "01 Jan 2027".

function iso_date(    part) {
    split(date, part, " ")
    return sprintf("%d-%02d-%02d", part[3],
                   (index("JanFebMarAprMayJunJulAugSepOctNovDec", part[2]) + 2) / 3, part[1])
}

function mark(word) {
    if (sub(/^@/, "", word))
        return "\\fI" word "\\fP"
    sub(/^-/, "\\-", word)
    if (sub(/\(\)$/, "", word)) {
        related[word] = 1
        return "\\fB" word "\\fP()"
    }
    related[word] = 1
    return "\\fB" word "\\fP"
}

function put(line) {
    print line > page
}

function paragraphs(text) {
    gsub(/\n/, "\n.PP\n", text)
    put(marked(text))
}

function section(title, text) {
    if (text != "") {
        put(".SH " title)
        paragraphs(text)
    }
}

function listing(text) {
    sub(/\n+$/, "", text)
    gsub(/-/, "\\-", text)
    put(".EX\n" text "\n.EE")
}

# A prototype that is too wide for a terminal gets a line for each argument.
function folded(prototype) {
    if (length(prototype) > 70)
        gsub(/,[ \n]+/, ",\n" sprintf("%" index(prototype, "(") "s", ""), prototype)
    return prototype
}

function begin_page(title, purpose) {
    page = directory "/" title ".3"
    put(".\\\" SPDX-License-Identifier: GPL-2.0 OR MIT")
    put(".TH " title " 3 " iso_date() " \"libhdc " release "\"\n.nh\n.ad l")
    put(".SH NAME\n" title " \\- " purpose)
    put(".SH LIBRARY\nlibhdc (\\fIpkg\\-config \\-\\-cflags \\-\\-libs libhdc\\fP)")
}

function write_entry(i,    n, words, count) {
    split("", related)
    begin_page(name[i], summary[i])
    put(".SH SYNOPSIS")
    listing("#include <" header[topic[i]] ">\n\n" (kind[i] == "function" ? folded(code[i]) : code[i]))
    put(".SH DESCRIPTION")
    paragraphs(toupper(substr(summary[i], 1, 1)) substr(summary[i], 2) ".")
    for (n = 1; n <= members[i]; n++) {
        put(".TP\n.I " member[i, n])
        paragraphs(meaning[i, n])
    }
    if (body[i] != "") {
        put(".PP")
        paragraphs(body[i])
    }
    if (kind[i] == "function") {
        section("RETURN VALUE", result[i] == "" ? "None." : "Returns " result[i])
        section("HISTORY", "libhdc " since[name[i]] ".")
        section("NOTES", body[topic[i]])
        if (topic[i] != 1)
            put(".PP\n.BR libhdc (3)\ngives the common rules on errors, timeouts, threads and fork.")
    }

    count = split(code[i], words, /[^a-z0-9_]+/)
    for (n = 1; n <= count; n++)
        related[words[n]] = 1
    put(".SH SEE ALSO")
    for (n = 1; n <= entries; n++)
        if (n != i && name[n] in related)
            put(".BR " name[n] " (3),")
    put(".BR libhdc (3)")
    close(page)
}

function write_overview(    i) {
    begin_page("libhdc", "messages between processes, over shared memory")
    put(".SH DESCRIPTION")
    for (i = 1; i <= entries; i++) {
        if (kind[i] == "topic") {
            put(".SS " name[i])
            paragraphs(body[i])
            put(".PP")
            listing("#include <" header[i] ">\n\n" definitions[i])
        } else {
            put(".TP\n.BR " name[i] " (3)")
            paragraphs(summary[i])
        }
    }
    put(".SH SEE ALSO\n.BR hdcctl (1)")
}

END {
    for (i = 1; i <= entries; i++)
        if (kind[i] != "topic")
            write_entry(i)
    write_overview()
}
