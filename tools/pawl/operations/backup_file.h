/* tools/pawl/operations/backup_file.h: what pawl does with a backup that exists. pawld reads it,
 * and no cell is needed. The file may be "-", or a pipe. Both return an exit status. */
#pragma once

#include "common/command/command.h"

int backup_file_check(const struct invocation *call, const char *file);
/* Prints the subtree at `root` as an export. */
int backup_file_extract(const char *root, const char *file);
