/* tools/pawl/locks/locks.h: the commands that take locks, and those that show who has them. */
#pragma once

#include "common/command/command.h"

extern const struct command lock_command, elect_command, once_command, runs_command, leader_command,
    check_command, locks_command, sessions_command, evict_command;
