#include "tools/pawl/recipes/exclusion.h"

#include "common/base/bytes.h"

#include <fnmatch.h>
#include <stdlib.h>

static const char *after_part(const char *path)
{
    path += strcspn(path, "/");
    return path + strspn(path, "/");
}

/* Skips a "/" or a "./" at the start. */
static const char *after_anchor(const char *pattern)
{
    return pattern[0] == '/' || strncmp(pattern, "./", 2) == 0 ? after_part(pattern) : pattern;
}

static bool first_part_is(const char *path, const char *word)
{
    return text_equal((struct text){path, strcspn(path, "/")}, text_of(word));
}

static bool first_parts_match(const char *pattern, const char *name)
{
    char *glob = text_copy((struct text){pattern, strcspn(pattern, "/")});
    char *part = text_copy((struct text){name, strcspn(name, "/")});
    bool matches = fnmatch(glob, part, 0) == 0;
    free(glob);
    free(part);
    return matches;
}

const char *exclusion_problem(const char *pattern)
{
    if (pattern[0] == '!') return "a pattern cannot be negated; for a name with \"!\", write \\!";
    const char *rest = after_anchor(pattern);
    if (*rest == '\0') return "it is empty";
    for (; *rest != '\0'; rest = after_part(rest))
        if (first_part_is(rest, ".") || first_part_is(rest, ".."))
            return "a pattern is matched against names inside the folder, which have no . or ..";
    return NULL;
}

bool exclusion_matches(const char *pattern, const char *name, bool is_folder)
{
    if (pattern[strlen(pattern) - 1] == '/' && !is_folder) return false;
    /* Where to go on from after a mismatch, with one more part given to the last double star. A
     * pattern of one part acts as if it began with one. */
    const char *retry_pattern = NULL, *retry_name = name;
    if (*after_part(pattern) == '\0') retry_pattern = pattern;
    pattern = after_anchor(pattern);
    while (*name != '\0') {
        if (first_part_is(pattern, "**")) {
            retry_pattern = pattern = after_part(pattern);
            retry_name = name;
        } else if (*pattern != '\0' && first_parts_match(pattern, name)) {
            pattern = after_part(pattern);
            name = after_part(name);
        } else if (retry_pattern != NULL) {
            pattern = retry_pattern;
            name = retry_name = after_part(retry_name);
        } else {
            return false;
        }
    }
    return *pattern == '\0';
}
