/* tools/pawl/files/files.h: the commands that read and write nodes. */
#pragma once

#include "client/json/nodes.h"
#include "common/command/command.h"

#include <jansson.h>
#include <pawl.h>

extern const struct command set_command, create_command, mkdir_command, rm_command, txn_command;
extern const struct command get_command, stat_command, read_command, ls_command, tree_command,
    watch_command;
extern const struct command session_open_command, session_renew_command, session_close_command;

#define OPTION_AT                                                                                  \
    {                                                                                              \
        "at", ARGUMENT_NUMBER, "REV", "as it was at that revision of the cell", .minimum = 1       \
    }

#define OPTION_IF_GENERATION                                                                       \
    {                                                                                              \
        "if-generation", ARGUMENT_NUMBER, "N", "only if the node's content_generation is N"        \
    }
#define OPTION_STAT                                                                                \
    {                                                                                              \
        "stat", ARGUMENT_FLAG, NULL, "with --json, add the node's stat"                            \
    }

/* PAWL_WITH_STAT if --stat was given. */
uint32_t stat_flag(const struct invocation *call);
/* Fails unless the node was last written at --if-revision, if that was given. For commands that
 * make many changes, or cannot leave a revision of zero to the cell. Returns an exit status. */
int require_revision(const struct invocation *call, struct pawl_session *session, const char *path);
