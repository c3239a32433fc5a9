#include "tools/pawl/frame/connect.h"

#include "common/base/memory.h"
#include "tools/pawl/frame/report.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    /* A session that could not be closed just expires, so it is not worth a second full wait. */
    HASTY_CLOSE_MS = 100,
    REFUSAL_WAIT_MS = 500,
    RETRY_PAUSE_US = 100000
};

/* Links stay unresolved: the files that a client.conf names are found beside the link. */
static void export_absolute(const char *variable, const char *file)
{
    if (file == NULL) file = getenv(variable);
    if (file == NULL || file[0] == '\0') return;
    char *folder = file[0] != '/' ? getcwd(NULL, 0) : NULL;
    char *path = folder != NULL ? memory_format("%s/%s", folder, file) : memory_format("%s", file);
    setenv(variable, path, 1);
    free(path);
    free(folder);
}

void connect_export_config(const struct invocation *call)
{
    if ((call->command->traits & COMMAND_CONNECTS) == 0) return;
    export_absolute("PAWL_CONFIG", option_text(call, "config"));
    export_absolute("PAWL_LOGIN_FILE", NULL);
}

int connect_client(struct invocation *call, struct pawl_client **client)
{
    enum pawl_status status = PAWL_OK;
    if (call->client == NULL) {
        status = pawl_client_open(PAWL_CLIENT_OPTIONS(.config = option_text(call, "config"),
                                                      .timeout_ms = call->timeout_ms),
                                  &call->client);
    }
    *client = call->client;
    return report_status(status);
}

static enum pawl_status open_session(struct invocation *call,
                                     const struct pawl_session_options *options)
{
    char label[64];
    snprintf(label, sizeof label, "pawl %s", call->command->name);
    struct pawl_session_options labelled = options != NULL ? *options : *PAWL_SESSION_OPTIONS();
    if (labelled.label == NULL) labelled.label = label;
    return pawl_session_open(call->client, &labelled, NULL, &call->session, NULL);
}

static void close_session(struct invocation *call, bool hastily)
{
    pawl_session_close(call->session, PAWL_OPTIONS(.timeout_ms = hastily ? HASTY_CLOSE_MS : 0),
                       NULL);
    call->session = NULL;
}

int connect_session(struct invocation *call, struct pawl_session **session)
{
    struct pawl_client *client;
    int status = connect_client(call, &client);
    if (status == EXIT_DONE && call->session == NULL) {
        enum pawl_status opened = open_session(call, NULL);
        /* Whatever became of the session, nothing that was asked for has been sent. */
        status = report_status(status_is_outage(opened) ? PAWL_NOT_SENT : opened);
    }
    *session = call->session;
    return status;
}

int connect_patiently(struct invocation *call, const struct pawl_session_options *options,
                      struct pawl_session **session)
{
    struct pawl_client *client;
    *session = NULL;
    int status = connect_client(call, &client);
    if (status != EXIT_DONE) return status;
    close_session(call, true);
    enum pawl_status opened = open_session(call, options);
    if (status_is_outage(opened)) report_note("%s; still trying", pawl_message());
    while (status_is_outage(opened)) {
        usleep(RETRY_PAUSE_US);
        opened = open_session(call, options);
    }
    *session = call->session;
    return report_status(opened);
}

char *connect_refusal(struct pawl_client *client)
{
    enum pawl_status status =
        pawl_cell_status(client, PAWL_OPTIONS(.timeout_ms = REFUSAL_WAIT_MS), NULL);
    return exit_status_of(status) == EXIT_DENIED ? memory_format("%s", pawl_message()) : NULL;
}

bool status_is_outage(enum pawl_status status)
{
    int exit_status = exit_status_of(status);
    return exit_status == EXIT_UNREACHABLE || exit_status == EXIT_OUTCOME_UNKNOWN;
}

void disconnect(struct invocation *call, int exit_status)
{
    close_session(call, exit_status == EXIT_UNREACHABLE || exit_status == EXIT_OUTCOME_UNKNOWN);
    pawl_client_close(call->client);
    call->client = NULL;
}

struct pawl_options guard_options(const struct invocation *call)
{
    return *PAWL_OPTIONS(.if_revision = option_number(call, "if-revision", 0),
                         .sequencer = option_text(call, "sequencer"),
                         .flags = option_given(call, "if-generation") ? PAWL_IF_GENERATION : 0,
                         .generation = option_number(call, "if-generation", 0));
}

bool guards_require_absence(const struct invocation *call)
{
    return option_number(call, "if-revision", 1) == 0;
}
