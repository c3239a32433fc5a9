/* client/library/private.h: what the recipes and the `pawl` command need of the library beyond
 * pawl.h. None of it is exported from libpawl. Any thread may call these, as for pawl.h. */
#pragma once

#include "client/core/client.h"

#include <pawl.h>

/* Whether the client was opened before a fork, of which this process is the child. */
bool library_client_is_inherited(const struct pawl_client *client);
/* The session that pawl_connect made the client for, or NULL. */
struct pawl_session *library_connected_session(struct pawl_client *client);
/* Between these two a session stays in memory: calls on it fail safely once it has been closed.
 * Both accept NULL. */
void library_session_hold(struct pawl_session *session);
void library_session_release(struct pawl_session *session);
/* Waits for a pipelined call as for a blocking one: its timeout or pawl_call_cancel ends the wait.
 */
enum pawl_status library_block_on(struct pawl_call *call);
/* Frees a call that had no `on_done`, and has that run at its end; or now, if it has ended. */
void library_leave_call(struct pawl_call *call, pawl_done_callback *on_done, void *context);

/* The same transaction with PAWL_DO_RESTRICT first among its `then` operations. The result borrows
 * from `transaction`, so free the result first. */
struct pawl_transaction *library_transaction_restricted(const struct pawl_transaction *transaction,
                                                        const char *source);

/* Edits one page of a subtree's ACLs, for `pawl acl`; PAWL_UNSUPPORTED on a cell of version 1.
 * Options: after, guards. Result: more, next; position, the nodes changed; created; and for a
 * revocation, path, a node where the principal keeps a right, and contents, the ACL file that gives
 * it. */
enum pawl_status library_edit_acls(struct pawl_session *session, const char *path,
                                   enum acl_edit edit, const struct pawl_acl *acl,
                                   const struct pawl_options *options, struct pawl_call **call);
/* Raises the number of a node's next sequential child, for `pawl import`, from cell version 2. A
 * count of zero, or one over MAX_ORDINARY_COUNTER, is only for administrators. */
enum pawl_status library_set_children_created(struct pawl_session *session, const char *path,
                                              uint64_t count, const struct pawl_options *options,
                                              struct pawl_call **call);
/* Ends a leadership but keeps its lock, for `pawl elect` while its command stops. The session may
 * be any of the holder's principal. PAWL_UNSUPPORTED on a cell of version 1. */
enum pawl_status library_withdraw(struct pawl_session *session, const char *sequencer,
                                  const struct pawl_options *options, struct pawl_call **call);

/* The next two let one process renew a session that another opened, for when a lock must outlast
 * `pawl`. The identity's id is zero unless the session has opened. */
struct session_identity library_session_identity(struct pawl_session *session);
/* Has a new client start to renew that session, which must belong to its principal. The result has
 * no handles and is in doubt until the cell answers. Closing it works only if the session has made
 * no change since `identity` was taken. NULL if the client is closed or forked. */
struct pawl_session *library_session_take_over(struct pawl_client *client,
                                               struct session_identity identity);
