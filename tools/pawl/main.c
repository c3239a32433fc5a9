#include "common/base/descriptor.h"
#include "common/command/complete.h"
#include "common/command/manual.h"
#include "common/command/parse.h"
#include "tools/pawl/data/data.h"
#include "tools/pawl/files/files.h"
#include "tools/pawl/frame/complete_path.h"
#include "tools/pawl/frame/connect.h"
#include "tools/pawl/frame/output.h"
#include "tools/pawl/frame/report.h"
#include "tools/pawl/locks/locks.h"
#include "tools/pawl/operations/operations.h"
#include "tools/pawl/recipes/recipes.h"
#include "tools/pawl/run/first_process.h"
#include "tools/pawl/run/keeper.h"
#include "tools/pawl/run/signals.h"
#include "tools/pawl/setup/setup.h"

#include <stdlib.h>

static const struct command_group setup_commands = {
    "Set-up",
    COMMANDS(&dev_command, &init_command, &ui_command, &manual_command, &complete_command),
};

static const struct command_group locks_commands = {
    "Locks",
    COMMANDS(&lock_command, &elect_command, &once_command, &runs_command, &leader_command,
             &check_command, &locks_command, &sessions_command, &evict_command,
             &keep_session_command),
};

static const struct command_group files_commands = {
    "Files",
    COMMANDS(&set_command, &create_command, &get_command, &read_command, &mkdir_command,
             &ls_command, &tree_command, &rm_command, &stat_command, &txn_command, &watch_command,
             &session_open_command, &session_renew_command, &session_close_command, &export_command,
             &import_command),
};

static const struct command_group recipes_commands = {
    "Recipes",
    COMMANDS(&register_command, &members_command, &queue_put_command, &queue_take_command,
             &queue_ls_command, &publish_command, &fetch_command, &versions_command, &wait_command),
};

static const struct command_group operations_commands = {
    "Operations",
    COMMANDS(&status_command, &backup_command, &cell_add_command, &cell_replace_command,
             &cell_remove_command, &cell_handover_command, &cell_verify_command,
             &cell_config_command, &cert_init_command, &cert_issue_command, &cert_request_command,
             &cert_sign_command, &cert_list_command, &cert_renew_command, &cert_revoke_command,
             &cert_rotate_command, &acl_grant_command, &acl_revoke_command, &acl_get_command,
             &acl_set_command, &role_grant_command, &role_revoke_command, &role_list_command,
             &quota_get_command, &quota_set_command, &whoami_command, &audit_command),
};

/* In the order of --help. */
static const struct command_group *const command_groups[] = {
    &setup_commands,   &locks_commands,      &files_commands,
    &recipes_commands, &operations_commands, NULL,
};

/* What users of shells, etcd and ZooKeeper reach for. */
static const char *const synonyms[][2] = {
    {"put", "set"},  {"write", "set"}, {"cat", "get"},         {"delete", "rm"},     {"del", "rm"},
    {"rmdir", "rm"}, {"list", "ls"},   {"snapshot", "backup"}, {"health", "status"}, {0},
};

static const char *explain_absence(const char *word)
{
    if (strcmp(word, "rollback") == 0)
        return "find the revision with \"pawl versions DIR\", get it with \"pawl fetch DIR old "
               "--at REV --no-report\", and then run \"pawl publish DIR old\"";
    if (strcmp(word, "unlock") != 0 && strcmp(word, "release") != 0) return NULL;
    return "a lock is released when its command ends; \"pawl locks\" lists holders, and "
           "\"pawl evict\" ends one";
}

static const char manual_closing[] =
    ".SH ENVIRONMENT\n"
    "To log in to ACL lists, put user:password in the file that\n.B $PAWL_LOGIN_FILE\nnames, or "
    "in\n"
    ".BR $PAWL_LOGIN .\n"
    ".SH EXIT STATUS\n"
    ".TP\n0\nDone.\n"
    ".TP\n1\nThe answer is no, or something failed on this host.\n"
    ".TP\n2\nWrong usage or configuration.\n"
    ".TP\n69\nThe cell could not be reached, and nothing was done.\n"
    ".TP\n74\nThe cell was lost during a request, which may have taken effect.\n"
    ".TP\n75\nBusy, or the wait ran out.\n"
    ".TP\n76\nThat revision has left the history.\n"
    ".TP\n77\nNot permitted.\n"
    ".TP\n79\nThe lock was lost while the command ran.\n"
    ".TP\n124\nThe command of pawl once ran past \\-\\-stop\\-after.\n"
    ".PP\nAfter running a command, pawl exits with that command's status: 128 + N for signal N,\n"
    "and 126 or 127 if it could not start.\n"
    ".SH SEE ALSO\n"
    ".BR pawld (8),\n.BR pawl\\-gateway (8)\n";

static const struct tool pawl = {
    .name = "pawl",
    .summary = "locks, elections and small files, kept by a replicated cell",
    .introduction = "Locks, elections and small files, kept by a replicated cell.\n"
                    "To try it, run \"pawl dev /tmp/cell\" and follow what it prints.\n",
    .groups = command_groups,
    .synonyms = synonyms,
    .explain_absence = explain_absence,
    .complete_path = complete_path,
    .manual_section = 1,
    .manual_description =
        "In JSON, contents are under\n.BR value ,\nor\n.B value_base64\nif they are not UTF\\-8.\n",
    .manual_closing = manual_closing,
};

int main(int count, char **arguments)
{
    if (!descriptor_reserve_standard()) return EXIT_NO;
    first_process_fork();
    struct invocation call = {.tool = &pawl};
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
