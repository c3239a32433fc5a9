/* common/command/parse.h: from a command line to an invocation. */
#pragma once

#include "common/command/command.h"

/* With EXIT_DONE and a `call->command`, run it. Otherwise the line has been answered already, with
 * help or with what is wrong. May reorder `arguments`, which the call borrows. The caller frees
 * `call->operands` either way. */
int parse_command_line(int count, char **arguments, struct invocation *call);
