/* tools/pawl/recipes/reload.h: the line of shell that `pawl fetch --exec` runs once a version is in
 * place. A line that takes long is reported, and is stopped before it can hold later versions back
 * for good. What the line leaves running when it exits is left alone. Main thread only. */
#pragma once

#include "common/command/command.h"

/* Returns the line's exit status, and has reported any failure. A signal that asks pawl to end is
 * passed to the line, and ends pawl once the line has gone. */
int reload_run(struct invocation *call, uint64_t revision);
