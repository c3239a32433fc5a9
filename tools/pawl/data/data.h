/* tools/pawl/data/data.h: the commands that move a subtree in and out of a cell. */
#pragma once

#include "common/command/command.h"

extern const struct command export_command, import_command;
