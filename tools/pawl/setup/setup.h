/* tools/pawl/setup/setup.h: the commands that make cells and credentials. */
#pragma once

#include "common/command/command.h"
#include "common/net/address.h"

extern const struct command init_command, cert_init_command, dev_command, ui_command;
extern const struct command cert_issue_command, cert_renew_command, cert_rotate_command;
extern const struct command cert_request_command, cert_sign_command, cert_list_command;

/* Makes a cell in `folder`, whole or not at all, and returns an exit status. `replicas` is
 * "HOST:PORT,..."; the call's options, if it has init's, say the rest. */
int init_cell(const struct invocation *call, const char *folder, const char *replicas);
/* Prints the line that points a shell at the client.conf in `folder`. */
void print_export(const char *indent, const char *folder);
/* What cert issue and cert renew print with --json. */
void print_certificate_json(const char *name, const char *folder, uint64_t expires_s);

/* What cert issue and cert sign share. */

#define OPTION_HOST                                                                                \
    {                                                                                              \
        "host", ARGUMENT_TEXT, "HOST",                                                             \
            "a name or address under which a gateway may serve TLS with it; may be repeated",      \
            .repeats = true                                                                        \
    }

struct host_options {
    struct address addresses[COMMAND_MAX_REPEATS];
    const char *names[COMMAND_MAX_REPEATS + 1]; /* Each in its one spelling, and then NULL. */
};

/* Returns an exit status, and has reported any failure. */
int host_options_read(const struct invocation *call, struct host_options *hosts);
/* Notes in the CA's folder that the client in `folder` has a new key. A failure is only reported.
 */
void record_issue(const char *ca_folder, const char *folder);
void print_grant_advice(const char *principal);
