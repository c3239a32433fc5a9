/* tools/pawl/recipes/recipes.h: the commands on top of pawl_recipes.h, and what they share. What
 * returns an int gives an exit status, and has reported any failure. */
#pragma once

#include "common/command/command.h"

#include <pawl.h>

extern const struct command publish_command, fetch_command, versions_command, register_command,
    members_command, queue_put_command, queue_take_command, queue_ls_command, wait_command;

// clang-format off
#define LEASE_OPTION                                                                               \
    {"lease", ARGUMENT_DURATION, "DUR", "how long the cell may go unheard (default 12s)",          \
     .minimum = PAWL_MIN_LEASE_MS, .maximum = PAWL_MAX_LEASE_MS}
#define WAIT_OPTIONS                                                                               \
    {"try", ARGUMENT_FLAG, NULL, "exit 75 rather than wait"},                                      \
    {"wait", ARGUMENT_DURATION, "DUR", "exit 75 after waiting this long (default: never)"},        \
    LEASE_OPTION
// clang-format on

/* With --lease and the command's name. */
struct pawl_session_options recipe_session_options(const struct invocation *call);
/* Runs `work` with an agent, which is closed afterwards. */
int recipe_run(struct invocation *call, int (*work)(struct invocation *, struct pawl_agent *));
/* The same, with these options for the agent's sessions. */
int recipe_run_with(struct invocation *call, const struct pawl_session_options *options,
                    int (*work)(struct invocation *, struct pawl_agent *));
/* From --if-revision and --sequencer. */
struct pawl_options recipe_guards(const struct invocation *call);
/* From those, --try and --wait DUR. */
int recipe_options(const struct invocation *call, struct pawl_options *options);
/* Prints a revision, as a line or as JSON. */
void recipe_print_revision(const struct invocation *call, uint64_t revision);
