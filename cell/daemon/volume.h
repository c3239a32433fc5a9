/* cell/daemon/volume.h: the data folder of a replica that makes its own, which is one whose config
 * has `address`. The folder that holds it is the *volume*, and is *blank* while the data folder is
 * absent or empty. docs/internals/founding.md says why this is safe.
 *
 * Several processes may use one volume at once, since each call holds a lock on it. A data folder
 * appears whole or not at all. Calls that return a `char *` give NULL, or a message to free. */
#pragma once

#include "cell/daemon/config.h"

struct format_plan;

/* False also if that cannot be found out, which is then for the store to report. */
bool volume_is_blank(const struct config *config);
/* Why no data folder could be made there. */
char *volume_check(const struct config *config);
/* Makes a joiner's folder, unless the volume has ceased to be blank. */
char *volume_join(const struct config *config, const struct format_plan *plan);
/* Call this before the replica runs, so that no charter can make it a founder again. */
char *volume_erase_mark(const struct config *config);

/* pawld --mark and pawld --found. Each prints its own messages, and returns the exit status. The
 * config file may be NULL, and so may `backup`, which is "-" for standard input. */
int volume_print_mark(const char *config_path);
int volume_found(const char *config_path, const char *marks, const char *backup);
