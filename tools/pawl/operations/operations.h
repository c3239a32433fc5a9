/* tools/pawl/operations/operations.h: the commands that look after a running cell. */
#pragma once

#include "client/json/health.h"
#include "common/command/command.h"
#include "tools/pawl/setup/layout.h"

#include <pawl.h>

extern const struct command status_command, backup_command, cert_revoke_command;
extern const struct command acl_grant_command, acl_revoke_command, acl_get_command, acl_set_command,
    quota_get_command, quota_set_command;
extern const struct command role_grant_command, role_revoke_command, role_list_command;
extern const struct command whoami_command, audit_command;
extern const struct command cell_add_command, cell_replace_command, cell_remove_command;
extern const struct command cell_handover_command, cell_verify_command, cell_config_command;

/* Adds its lineage and its members' addresses to an empty roster. */
void cell_roster(const struct pawl_cell *cell, struct roster *roster);
/* Asks every replica, and returns an exit status. The caller frees `*answer` either way. */
int cell_ask(struct invocation *call, struct pawl_call **answer);
