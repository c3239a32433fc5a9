/* client/recipes/modes.h: the modes of a version's files and folders, which travel as the second
 * line of its seal; docs/use/rollouts.md has the format. */
#pragma once

#include "client/include/pawl.h"
#include "common/base/buffer.h"

/* Appends the line, with no newline. Refuses a mode whose name is not among the files and their
 * folders. The files' names must be valid and distinct. */
enum pawl_status modes_write(const struct pawl_entry *files, size_t count,
                             const struct pawl_mode *modes, size_t mode_count, struct buffer *line);
/* Gives the version a mode for each file and folder. If the line is not a whole list of their
 * modes, as when it is empty, they are all for their owner alone. */
void modes_read(const char *line, struct pawl_set *version);
