/* common/command/help.h: what --help prints. */
#pragma once

#include "common/base/buffer.h"
#include "common/command/command.h"

#include <stdio.h>

/* Every command, or with a `family` such as "cert" its sub-commands. */
void help_list(const struct tool *tool, FILE *stream, const char *family);
void help_command(const struct tool *tool, const struct command *command);
/* Appends such as "pawl get [OPTION...] PATH". */
void help_write_usage(struct buffer *out, const struct tool *tool, const struct command *command);
/* Appends such as "-r, --recursive" or "--at REV". */
void help_write_option(struct buffer *out, const struct command_option *option);
