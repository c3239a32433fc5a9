/* common/command/manual.h: a hidden command that prints the man page, written from the tables that
 * --help reads. */
#pragma once

#include "common/command/command.h"

extern const struct command manual_command;
