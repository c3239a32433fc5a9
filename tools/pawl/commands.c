#include "tools/pawl/frame/command.h"
#include "tools/pawl/setup/setup.h"

extern const struct command_group files_commands, locks_commands, recipes_commands,
    operations_commands;
extern const struct command manual_command, complete_command;

static const struct command_group setup_commands = {
    "Set-up",
    COMMANDS(&dev_command, &init_command, &manual_command, &complete_command),
};

const struct command_group *const command_groups[] = {
    &setup_commands,   &locks_commands,      &files_commands,
    &recipes_commands, &operations_commands, NULL,
};
