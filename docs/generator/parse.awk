# SPDX-License-Identifier: GPL-2.0 OR MIT
# Reads libhdc.map and the kernel-doc comments of the C headers, for man.awk or markdown.awk.
# A function without a comment, or a comment that disagrees with its declaration, is an error.
#
# Entry i, from 1 to `entries`, has:
#   kind[i]        "topic" (a header's DOC comment), "function", "struct" or "enum"
#   name[i], summary[i], code[i], result[i]
#   body[i]        paragraphs, one to a line
#   topic[i]       the entry of its header's topic, which also has header[] and definitions[]
#   members[i]     how many arguments or fields, each with member[i, n] and meaning[i, n]
# entry_of[NAME] finds an entry, and since[NAME] is the release that added a function.

function complain(what) {
    print FILENAME ":" FNR ": " what > "/dev/stderr"
    spoilt = 1
}

function joined(text, line) {
    return text (text == "" || text ~ /\n$/ ? "" : " ") line
}

function begin_entry(title,    dash) {
    entries++
    part = "body"
    if (sub(/^DOC: /, "", title)) {
        kind[entries] = "topic"
        name[entries] = title
        header[entries] = FILENAME
        sub(/.*include\//, "", header[entries])
        current_topic = entries
    } else {
        dash = index(title, " - ")
        summary[entries] = substr(title, dash + 3)
        title = substr(title, 1, dash - 1)
        kind[entries] = sub(/\(\)$/, "", title) ? "function" : substr(title, 1, index(title, " ") - 1)
        sub(/.* /, "", title)
        name[entries] = title
        entry_of[title] = entries
        part = "summary"
    }
    topic[entries] = current_topic
}

function read_comment(line,    n) {
    n = members[entries]
    if (line == "") {
        if (part == "body" && body[entries] != "")
            body[entries] = body[entries] "\n"
        part = "body"
    } else if (part != "body" && part != "result" && match(line, /^@[A-Za-z0-9_]+: /)) {
        n = ++members[entries]
        member[entries, n] = substr(line, 2, RLENGTH - 3)
        meaning[entries, n] = substr(line, RLENGTH + 1)
        part = "member"
    } else if (sub(/^Return: /, "", line) || part == "result") {
        result[entries] = joined(result[entries], line)
        part = "result"
    } else if (part == "member") {
        meaning[entries, n] = joined(meaning[entries, n], line)
    } else if (part == "summary") {
        summary[entries] = joined(summary[entries], line)
    } else {
        body[entries] = joined(body[entries], line)
    }
}

# The names that a declaration introduces, in order, as " a b c".
function declared(text,    pieces, count, n, names) {
    sub(/^[^({]*[({]/, "", text)
    sub(/[)}];$/, "", text)
    gsub(/\[[^]]*\]|=[^,]*/, "", text)
    count = split(text, pieces, /[,;]/)
    for (n = 1; n <= count; n++) {
        sub(/[ \n]+$/, "", pieces[n])
        if (pieces[n] != "void" && match(pieces[n], /[A-Za-z0-9_]+$/))
            names = names " " substr(pieces[n], RSTART)
    }
    return names
}

function check_entry(    n, described) {
    for (n = 1; n <= members[entries]; n++)
        described = described " " member[entries, n]
    if (code[entries] !~ "[ *]" name[entries] "[ (]")
        complain("the comment above is for " name[entries])
    else if (described != declared(code[entries]))
        complain(name[entries] " has" declared(code[entries]) ", but describes" described)
    if (kind[entries] == "function" && !(name[entries] in since))
        complain(name[entries] " is not in libhdc.map")
    if (kind[entries] == "function" && (code[entries] ~ /^void [a-z]/) != (result[entries] == ""))
        complain(name[entries] " must have a Return section if, and only if, it returns something")
}

# Passes each name that is code through the format's mark().
function marked(text,    done, word, pattern) {
    pattern = "@?[A-Za-z0-9_]+(\\(\\))?|<hdc/[a-z_.]+>|-E[A-Z0-9]+"
    while (match(text, pattern)) {
        word = substr(text, RSTART, RLENGTH)
        done = done substr(text, 1, RSTART - 1)
        text = substr(text, RSTART + RLENGTH)
        done = done (word ~ /^(@|<|hdc_|HDC_|-?E[A-Z0-9][A-Z]+$|NULL$)/ ? mark(word) : word)
    }
    return done text
}

FILENAME ~ /\.map$/ {
    if (/^HDC_/)
        node = substr($1, 5)
    else if (match($0, /hdc_[a-z0-9_]+;/))
        since[substr($0, RSTART, RLENGTH - 1)] = node
    next
}

/^\/\*\*$/ { state = "title"; next }
state == "title" { begin_entry(substr($0, 4)); state = "comment"; next }
state == "comment" && /^ \*\/$/ {
    sub(/\n$/, "", body[entries])
    state = kind[entries] == "topic" ? "" : "code"
    next
}
state == "comment" { sub(/^ \* */, ""); read_comment($0); next }

state == "code" {
    if (kind[entries] == "function")
        sub(/^(HDC_API |        )/, "")
    code[entries] = code[entries] (code[entries] == "" ? "" : "\n") $0
    if (/[)}];$/) {
        check_entry()
        state = ""
    }
    next
}

/^HDC_API / { complain("this function has no comment") }
(/^#define HDC_/ && NF > 2 && $2 != "HDC_API") || /^typedef .*;$/ {
    definitions[current_topic] = definitions[current_topic] $0 "\n"
}

END {
    for (exported in since)
        if (!(exported in entry_of))
            complain("libhdc.map exports " exported ", which no header declares")
    if (spoilt)
        exit 1
}
