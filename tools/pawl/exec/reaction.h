/* tools/pawl/exec/reaction.h: --exec for the commands that follow a state. The follower prints each
 * state as usual, and the line gets that output on its standard input. One line runs at a time, and
 * a state that is replaced before its turn is skipped. A line that fails is run again, ever more
 * rarely, until it succeeds or the state changes. A process has one reaction at most. */
#pragma once

#include "common/command/command.h"

// clang-format off
#define REACTION_OPTIONS                                                                           \
    {"exec", ARGUMENT_TEXT, "COMMAND",                                                             \
     "a line of shell to run now and at each change, with the state on standard input"},           \
    {"exec-timeout", ARGUMENT_DURATION, "DUR",                                                     \
     "stop the line after this long (default: once it has run for 30s and the state has changed)", \
     .minimum = 1}
// clang-format on

/* Returns an exit status, and has reported any misuse of those options. */
int reaction_check_options(const struct invocation *call);
/* Runs `follow` and returns its exit status. With --exec it runs on a thread of its own, while the
 * main thread runs the line; without, its output is simply printed. */
int reaction_run(struct invocation *call, int (*follow)(struct invocation *call));

/* The next two are for `follow`. */

/* Ends a state. Returns as output_flush does. */
int reaction_deliver(uint64_t revision);
/* For a state that is costly to read, and only with --exec. Says that it has changed, drops what
 * has been printed of the next one, and waits until the line could run for it. */
void reaction_await_turn(void);
