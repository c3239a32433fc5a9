/* tools/pawl/recipes/hooks.h: the lines of shell that `pawl fetch` runs for a version. With
 * --follow, one that takes long gives way to a version newer than `current`. Both calls return and
 * give a problem as line_run does, and succeed if their option was not given. Main thread only. */
#pragma once

#include "common/command/command.h"

/* --check, in the folder of a version that is not yet in place. */
int hooks_check(struct invocation *call, uint64_t revision, uint64_t current, const char *folder,
                char **problem);
/* --exec, once it is. */
int hooks_reload(struct invocation *call, uint64_t revision, uint64_t current, char **problem);
