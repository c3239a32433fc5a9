#include "tools/pawl/files/files.h"
#include "tools/pawl/frame/connect.h"
#include "tools/pawl/frame/output.h"
#include "tools/pawl/frame/parse.h"
#include "tools/pawl/frame/report.h"
#include "tools/pawl/locks/locks.h"
#include "tools/pawl/operations/operations.h"
#include "tools/pawl/recipes/recipes.h"
#include "tools/pawl/run/first_process.h"
#include "tools/pawl/run/keeper.h"
#include "tools/pawl/run/signals.h"
#include "tools/pawl/setup/setup.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

extern const struct command manual_command, complete_command;

static const struct command_group setup_commands = {
    "Set-up",
    COMMANDS(&dev_command, &init_command, &manual_command, &complete_command),
};

static const struct command_group locks_commands = {
    "Locks",
    COMMANDS(&lock_command, &elect_command, &leader_command, &check_command, &locks_command,
             &sessions_command, &evict_command, &keep_session_command),
};

static const struct command_group files_commands = {
    "Files",
    COMMANDS(&set_command, &create_command, &get_command, &mkdir_command, &ls_command,
             &tree_command, &rm_command, &stat_command, &txn_command, &watch_command),
};

static const struct command_group recipes_commands = {
    "Recipes",
    COMMANDS(&register_command, &members_command, &queue_put_command, &queue_take_command,
             &publish_command, &fetch_command, &wait_command),
};

static const struct command_group operations_commands = {
    "Operations",
    COMMANDS(&status_command, &backup_command, &cell_add_command, &cell_replace_command,
             &cell_remove_command, &cell_handover_command, &cell_verify_command,
             &cell_config_command, &cert_issue_command, &cert_renew_command, &cert_revoke_command,
             &cert_rotate_command, &acl_grant_command, &acl_revoke_command, &acl_get_command,
             &acl_set_command, &quota_get_command, &quota_set_command),
};

/* In the order of --help. */
static const struct command_group *const command_groups[] = {
    &setup_commands,   &locks_commands,      &files_commands,
    &recipes_commands, &operations_commands, NULL,
};

/* If a standard descriptor were left closed, a socket would take its number and receive our output.
 * Each is opened in the wrong direction, so that using it still fails as if it were closed. */
static void reserve_standard_descriptors(void)
{
    for (int descriptor = STDIN_FILENO; descriptor <= STDERR_FILENO; descriptor++) {
        if (fcntl(descriptor, F_GETFD) >= 0) continue;
        int flags = descriptor == STDIN_FILENO ? O_WRONLY : O_RDONLY;
        if (open("/dev/null", flags | O_CLOEXEC) < 0) exit(EXIT_NO);
    }
}

int main(int count, char **arguments)
{
    reserve_standard_descriptors();
    first_process_fork();
    struct invocation call = {.groups = command_groups};
    int status = parse_command_line(count, arguments, &call);
    if (status == EXIT_DONE && call.command != NULL) {
        connect_export_config(&call);
        status = call.command->run(&call);
    }
    disconnect(&call, status);
    int written = output_flush();
    free((void *)call.operands);
    signals_exit();
    return status != EXIT_DONE ? status : written;
}
