/* tools/pawl/frame/connect.h: reaching the cell that --config names. The invocation owns the client
 * and the session, and the frame closes them when the command returns. Calls on them time out after
 * --timeout unless they say otherwise. What returns an int gives an exit status, and has reported
 * any failure. */
#pragma once

#include "common/command/command.h"

#include <pawl.h>

/* Sets PAWL_CONFIG to the absolute path of the file that --config or that variable names, so that
 * whatever pawl runs finds the same cell from any folder; and likewise PAWL_LOGIN_FILE. Call it
 * before starting any thread. */
void connect_export_config(const struct invocation *call);
/* Reads the configuration, once; sends nothing. Sessions that you open on it are yours to close. */
int connect_client(struct invocation *call, struct pawl_client **client);
/* An ordinary session, opened once. */
int connect_session(struct invocation *call, struct pawl_session **session);
/* For whatever follows or waits: closes the invocation's session if it has one, and opens another,
 * trying for as long as the cell is down. `options` may be NULL. */
int connect_patiently(struct invocation *call, const struct pawl_session_options *options,
                      struct pawl_session **session);
/* Whether a call failed only because the cell was away or the session ended, so that trying again
 * on a new session makes sense. */
bool status_is_outage(enum pawl_status status);
/* Waits only briefly if `exit_status` says that the cell is out of reach. */
void disconnect(struct invocation *call, int exit_status);

/* Options that carry --if-revision, --if-generation and --sequencer. To libpawl a revision of zero
 * is no guard, so the command itself must honour `guards_require_absence`. */
struct pawl_options guard_options(const struct invocation *call);
bool guards_require_absence(const struct invocation *call);
/* Why the cell refuses this client's certificate, for the caller to free; or NULL if it does not,
 * or does not answer in a moment. To a session that is open, a refusal looks like an outage. */
char *connect_refusal(struct pawl_client *client);
