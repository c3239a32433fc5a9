/* tools/pawl/recipes/exclusion.h: the patterns of `pawl publish --exclude`, which are read as git
 * reads those of a .gitignore, less "!". */
#pragma once

#include <stdbool.h>

/* Why it cannot be a pattern, or NULL. */
const char *exclusion_problem(const char *pattern);
/* `name` is relative to the published folder, and has no final slash. */
bool exclusion_matches(const char *pattern, const char *name, bool is_folder);
