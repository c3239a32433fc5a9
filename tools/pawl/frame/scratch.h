/* tools/pawl/frame/scratch.h: files for data that may be secret and too large for memory. */
#pragma once

#include <stdio.h>

/* A file in $TMPDIR that has no name, so that nobody else can open it and no crash leaves it
 * behind. Returns an exit status. */
int scratch_open(FILE **file);
/* Reports an errno value from reading or writing one, and returns the exit status. */
int scratch_fail(int error);
/* If standard output is a new file, as after "> FILE", closes it to all but its owner. */
void scratch_close_output_to_others(void);
