/* tools/pawl/setup/setup.h: the commands that make cells and credentials. */
#pragma once

#include "common/command/command.h"

extern const struct command init_command, dev_command;
extern const struct command cert_issue_command, cert_renew_command, cert_rotate_command;

/* Makes a cell in `folder`, whole or not at all, and returns an exit status. `replicas` is
 * "HOST:PORT,..."; the call's options, if it has init's, say the rest. */
int init_cell(const struct invocation *call, const char *folder, const char *replicas);
/* Prints the line that points a shell at the client.conf in `folder`. */
void print_export(const char *indent, const char *folder);
/* What cert issue and cert renew print with --json. */
void print_certificate_json(const char *name, const char *folder, uint64_t expires_s);
