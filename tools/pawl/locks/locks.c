#include "tools/pawl/locks/locks.h"

#include "tools/pawl/run/keeper.h"

const struct command_group locks_commands = {
    "Locks",
    COMMANDS(&lock_command, &elect_command, &leader_command, &check_command, &locks_command,
             &sessions_command, &evict_command, &keep_session_command),
};
