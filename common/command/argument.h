/* common/command/argument.h: whether an option's value or an operand is of its declared type. */
#pragma once

#include "common/command/command.h"

/* Reports what is wrong with `text`, calling it `label`. Numbers and durations go to `number`. */
int argument_check(const struct invocation *call, const char *label,
                   const struct command_option *rule, const char *text, uint64_t *number);
