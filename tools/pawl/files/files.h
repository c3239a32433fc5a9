/* tools/pawl/files/files.h: the commands that read and write nodes. */
#pragma once

#include "common/command/command.h"

#include <jansson.h>
#include <pawl.h>

extern const struct command set_command, create_command, mkdir_command, rm_command, txn_command;
extern const struct command get_command, stat_command, ls_command, tree_command, watch_command;

#define OPTION_AT                                                                                  \
    {                                                                                              \
        "at", ARGUMENT_NUMBER, "REV", "as it was at that revision of the cell", .minimum = 1       \
    }

/* "file" or "directory". */
const char *kind_name(uint32_t kind);
/* A new object with the node's path and stat. */
json_t *node_json(const char *path, const struct pawl_stat *stat);
/* Fails unless the node was last written at --if-revision, if that was given. For commands that
 * make many changes, or cannot leave a revision of zero to the cell. Returns an exit status. */
int require_revision(const struct invocation *call, struct pawl_session *session, const char *path);
