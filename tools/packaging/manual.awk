# Makes a man page from a page of docs/, or with verbatim=1 from a program's --help.
# Variables: name, section, summary, release. A table's row becomes a tagged paragraph.

function replace(text, old, new,    at, done) {
    while ((at = index(text, old)) > 0) {
        done = done substr(text, 1, at - 1) new
        text = substr(text, at + length(old))
    }
    return done text
}

function literal(text) {
    return replace(replace(replace(text, "\\", "\\e"), "-", "\\-"), "'", "\\(aq")
}

# Each pair of marks becomes bold.
function embolden(text, mark,    at, done) {
    while ((at = index(text, mark)) > 0) {
        bold[mark] = !bold[mark]
        done = done substr(text, 1, at - 1) (bold[mark] ? "\\fB" : "\\fR")
        text = substr(text, at + length(mark))
    }
    return done text
}

# Where a link leads, for a reader who cannot follow it. `folder` is the page's own, within docs/.
function place(target) {
    sub(/#.*/, "", target)
    if (target == "" || target ~ /^https?:/) return target
    if (sub(/^\.\.\/\.\.\/client\/examples/, "", target)) return "share/doc/libpawl-dev/examples" target
    if (sub(/^\.\.\/\.\.\/(client|common\/api)\/include/, "", target)) return "include" target
    if (sub(/^\.\.\/\.\.\//, "", target)) return target " in Pawl's source"
    return "share/doc/pawl/" (sub(/^\.\.\//, "", target) ? "" : folder "/") target
}

function prose(text,    link, middle, where) {
    sub(/^ +/, "", text)
    while (match(text, /\[[^]]*\]\([^)]*\)/)) {
        link = substr(text, RSTART + 1, RLENGTH - 2)
        middle = index(link, "](")
        where = place(substr(link, middle + 2))
        text = substr(text, 1, RSTART - 1) substr(link, 1, middle - 1) \
            (where == "" ? "" : " (" where ")") substr(text, RSTART + RLENGTH)
    }
    return "\\&" embolden(embolden(literal(text), "**"), "`")
}

BEGIN {
    printf ".TH %s %s \"\" \"Pawl %s\" \"Pawl Manual\"\n", toupper(name), section, release
    printf ".SH NAME\n%s \\- %s\n.SH DESCRIPTION\n", name, summary
    if (verbatim) print ".EX"
    else print ".nr HY 0\n.nh\n.ad l" # Names and paths are long, and must not be broken.
}

FNR == 1 { depth = split(FILENAME, parts, "/"); folder = parts[depth - 1] }
!verbatim && /^```/ { print (code = !code) ? ".RS\n.EX" : ".EE\n.RE"; next }
verbatim || code { print "\\&" literal($0); next }
/^# / { next }
/^## / { print ".SH " prose(substr($0, 4)); next }
/^### / { print ".SS " prose(substr($0, 5)); next }
/^- / { print ".IP \\(bu 2\n" prose(substr($0, 3)); next }
/^\|-/ { next }
/^\| / {
    count = split(substr($0, 3, length($0) - 4), cells, / \| /)
    if (!table++) {
        for (i = 1; i <= count; i++) headings[i] = cells[i]
        next
    }
    print ".TP\n" prose(cells[1])
    for (i = 2; i <= count; i++)
        print (i > 2 ? ".br\n" : "") prose((count > 2 ? headings[i] ": " : "") cells[i])
    next
}
/^$/ { table = 0; print ".PP"; next }
{ print prose($0) }

END {
    if (verbatim) print ".EE"
    print ".SH SEE ALSO\n.BR pawl (1),\n.BR pawld (8),\n.BR pawld.conf (5),\n.BR libpawl (3)"
}
