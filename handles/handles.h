/* handles/handles.h: everything that a handle leads to: the tree of nodes, handles, locks,
 * transactions, history, ACLs and each principal's account. It is a deterministic state machine:
 * the same calls in the same order give the same results, notices and records on every replica,
 * across any restart. It does no I/O, reads no clock, and knows a session only as a number.
 *
 * Requests must have passed request_validate. A refused change alters nothing. Results and notices
 * borrow from the module, and last until the next call that is given a non-const pointer to it.
 * One thread only. docs/internals/state-machine.md describes the parts behind this header. */
#pragma once

#include "common/api/acl_file.h"
#include "common/base/records.h"
#include "handles/base/types.h"

#define DEFAULT_AUDIT_BYTES ((size_t)8 << 20)

struct handles;

struct handles_settings {
    size_t history_bytes; /* Local to a replica: no change's result may depend on it. */
    /* See handles_begin_batch; zero for the default. All replicas must have the same, so it is only
     * for tests. */
    uint32_t batch_steps;
    size_t
        audit_bytes; /* The audit trail's limit, local like the history's; zero for the default. */
};

/* Lifetime and storage. A new one is empty: found it, or load it. */

struct handles *handles_create(const struct handles_settings *settings);
void handles_destroy(struct handles *handles);
/* The calls that follow obey the rules of this cell version. It is not stored, and is 1 until this
 * is called. */
void handles_set_cell_version(struct handles *handles, uint32_t cell_version);
/* Makes the root, /pawl and the first ACLs; revisions start above `revision`. */
void handles_found(struct handles *handles, uint64_t cell, uint64_t revision);
/* Takes a stored record; they come in key order. Either returns false if the records are damaged,
 * after which only handles_destroy may be called. */
bool handles_load(struct handles *handles, struct bytes key, struct bytes value);
bool handles_finish_load(struct handles *handles);
/* Writes the records that have changed since the last save, each once. */
void handles_save(struct handles *handles, struct record_sink *sink);
/* From now on a save writes about this much history at most; SIZE_MAX, as at first, for all. After
 * a save that left some out, a restart loads no history at all, until later saves have caught up.
 * Zero is for a flood of writes. It takes effect only once the flood has pushed all earlier edits
 * out of the history, so that a short flood costs no watcher its place after a restart. */
void handles_set_history_save_limit(struct handles *handles, size_t bytes);
bool handles_history_is_saved(const struct handles *handles);
/* About how many bytes a save would write, and how many records. */
size_t handles_unsaved_bytes(const struct handles *handles);
size_t handles_unsaved_records(const struct handles *handles);
/* False for the history and the audit trail, whose records may differ between replicas; all others
 * are a function of the state alone, whenever it was saved. */
bool handles_record_is_replicated(struct bytes key);
/* Becomes a new cell's state, once every session has been ended and swept: takes the new id, lifts
 * the revision to at least `revision`, forgets the history and the audit trail, and grants nothing
 * for `freeze_ms`. */
void handles_restore(struct handles *handles, uint64_t cell, uint64_t revision, uint32_t freeze_ms);

/* Checks every invariant of the whole state. Returns the first that does not hold, as C text, or
 * NULL. It takes time in proportion to the state and the history, so it is for tests. */
const char *handles_check(const struct handles *handles);

/* Changes. Each replaces the consequences of the one before. */

/* From cell version 2, the changes between two of these calls serve, warn or notify a bounded
 * number of handles. They report the paths on which they left work, for handles_go_on. */
void handles_begin_batch(struct handles *handles);
/* Any change but close_session, evict, begin and end. */
enum pawl_status handles_change(struct handles *handles, const struct caller *caller,
                                const struct request *request, struct result *result,
                                struct refusal *refusal);
/* Says that changes will soon come for these paths, of which there are MAX_PREFETCHED_PATHS at
 * most. It only brings their nodes into the processor's cache, which is faster for several at once.
 */
void handles_prefetch(const struct handles *handles, const struct text *paths, size_t count);
/* Uses up a revision, as the id of a new session. */
uint64_t handles_take_revision(struct handles *handles);
/* From now on the session is granted nothing: each of its waiters is dropped when its turn comes.
 * The locks that it holds stand. */
void handles_bar_session(struct handles *handles, uint64_t session);
/* Puts in the audit trail that the caller has just had that session, of `principal`, barred. */
void handles_audit_eviction(struct handles *handles, const struct caller *caller, uint64_t session,
                            struct text principal);
/* For a resume: the session loses its credentials, but stays marked as identified if it was. This
 * takes no revision, and leaves the consequences as they are. */
void handles_clear_credentials(struct handles *handles, uint64_t session);
/* Bars it, and makes its sequencers stale, in constant time. Lock-delays apply if it `expired`. */
void handles_end_session(struct handles *handles, uint64_t session, bool expired);
/* Closes an ended session's handles, `max_steps` of them at most. Once none is left it deletes the
 * session's nodes at one revision, up to a transaction's limits; at cell version 1 each node is a
 * step. Returns whether nothing of it is left. */
bool handles_sweep(struct handles *handles, uint64_t session, uint32_t max_steps, uint64_t time_ms);
/* Does nothing if that delay has already ended. */
void handles_end_delay(struct handles *handles, struct text path, uint64_t token, uint64_t time_ms);
/* Goes on with the work that was left on the path, if any. It may write the node there. */
void handles_go_on(struct handles *handles, struct text path, uint64_t time_ms);
/* Deletes the node, unless it has another stamp by now or something keeps it. */
void handles_lapse(struct handles *handles, struct lapse lapse, uint64_t time_ms);
struct consequences handles_consequences(const struct handles *handles);

/* Containers and nodes with a time to live. Times are those of the log. They only advise the
 * master, and may differ between replicas. */

/* When the first is due; UINT64_MAX if none will be. */
uint64_t handles_next_lapse_ms(const struct handles *handles);
/* Fills in those that are due, earliest first, and returns how many. */
size_t handles_due_lapses(const struct handles *handles, uint64_t time_ms, struct lapse *lapses,
                          size_t most);

/* Reads. */

/* Get, stat, list, get_acl, check, claim, leader, locks, quotas, read, audit and whoami; and for
 * a watch, whether it may begin. Its work is bounded by a page, or for `read` by the largest
 * result; that one sets the result's `position`, even if it refuses, to how many names it looked
 * at. The cell fills in what only it knows: `cacheable`, a claim's origin and delay left, a
 * certificate's end, and the use of sessions, watches and connections. */
enum pawl_status handles_read(struct handles *handles, const struct caller *caller,
                              const struct request *request, struct result *result,
                              struct refusal *refusal);
uint64_t handles_revision(const struct handles *handles);
/* Rises each time that changes have filled another quarter of this replica's history. */
uint64_t handles_history_age(const struct handles *handles);
/* The `revision` of handles_found, which a restore keeps. */
uint64_t handles_base_revision(const struct handles *handles);
/* Edits of nodes since this was made, those taken back included: a measure of work done. */
uint64_t handles_edit_count(const struct handles *handles);
uint64_t handles_node_count(const struct handles *handles);
/* In one session, or with zero in all. */
uint64_t handles_handle_count(const struct handles *handles, uint64_t session);
/* The highest number that the session has given a handle; zero if it has opened none. */
uint64_t handles_last_handle(const struct handles *handles, uint64_t session);
uint64_t handles_waiter_count(const struct handles *handles);
/* The token of the delay that freezes all locks after a restore; zero once it is over. */
uint64_t handles_freeze_token(const struct handles *handles);
/* Makes the consequences a report of the session's present state, for a re-attach: a grant for
 * each lock held, a conflict for each that has had one, each denied wait, and each invalid
 * handle. It covers a page of handles, numbered `from` or more, and returns where the next page
 * starts, or zero. */
uint64_t handles_report_session(struct handles *handles, uint64_t session, uint64_t from);
/* Makes the consequences a report of every running delay and backlog, for a new master. */
void handles_report_unfinished(struct handles *handles);

/* Watches. A watch is a cursor into the history, which the cell keeps. */

/* Fills the notice's changes with those after revision `after` that match and that the principal
 * may read, and its revision with how far it looked. It stops near `max_bytes`, or after a bounded
 * amount of work, but never within one revision. Sets the notice's status to PAWL_HISTORY_GONE,
 * with the oldest revision kept, or to PAWL_DENIED if the watch can go no further; or, with the
 * flag PAWL_CACHE, to PAWL_WRONG_REVISION if what the principal may read there has changed. Returns
 * how many entries of the history it looked at. */
size_t handles_changes_after(struct handles *handles, const struct watch_filter *filter,
                             uint64_t after, size_t max_bytes, struct notice *notice);
/* Visits the path of each change after revision `after` that watches with, or without, PAWL_LEADERS
 * report, so that the cell can wake only those that care. `visit_new_acl` gets the other paths that
 * may have come under another ACL, which can end a watch. False, having visited nothing, if some
 * changes have left the history. */
bool handles_visit_changed(const struct handles *handles, uint64_t after, bool leaders,
                           path_visitor *visit, path_visitor *visit_new_acl, void *context);

/* The cache. What a session caches under a path is that node's stat and contents, and its
 * children's names; so a write, a grant or an ACL change touches a node's path, and a create or a
 * delete its parent's too. */

/* Whether any handle in the cell is a caching one. Usually none is, and the rest can be skipped. */
bool handles_any_caching(const struct handles *handles);
/* The path of the session's caching handle; empty if it is not that, is stale, or depends on a
 * sequencer, whose end invalidates nothing. */
struct text handles_caching_path(const struct handles *handles, uint64_t session, uint64_t handle);
void handles_visit_caching(const struct handles *handles, uint64_t session, path_visitor *visit,
                           void *context);
/* Visits every path that the change could touch if it were applied to this state, whichever branch
 * it takes and whichever handles are open by then: parents made, and ephemeral ones removed. */
enum write_set handles_visit_write_set(const struct handles *handles, uint64_t session,
                                       const struct request *request, path_visitor *visit,
                                       void *context);
/* The same for the next handles_sweep. */
void handles_visit_sweep(const struct handles *handles, uint64_t session, uint32_t max_steps,
                         path_visitor *visit, void *context);
/* And for handles_lapse. */
void handles_visit_lapse(const struct handles *handles, struct text path, path_visitor *visit,
                         void *context);

/* Principals. */

/* The principal "admin" always is one; so is any that /pawl/acl/admin lists. */
bool handles_is_administrator(const struct handles *handles, struct text principal);
bool handles_has_role(const struct handles *handles, enum role role, struct text principal);
/* Rises whenever roles or administrators may have changed. Replicas differ in it. */
uint64_t handles_acl_file_changes(const struct handles *handles);
/* Whether it has that role, or is an administrator. */
bool handles_may_act_as(const struct handles *handles, enum role role, struct text principal);
/* For a cell that is being founded or restored: makes it the only one that the file lists. */
void handles_appoint(struct handles *handles, const char *principal);
/* For a cell with an external CA: see acls_know, acls_visit_mentions and `losses` in acl.h. */
bool handles_know(const struct handles *handles, struct text principal);
void handles_visit_mentions(const struct handles *handles,
                            void (*visit)(void *context, struct text principal), void *context);
uint64_t handles_mention_losses(const struct handles *handles);
/* PAWL_READ and PAWL_WRITE, for what every principal may do with the root. */
uint32_t handles_root_openness(const struct handles *handles);
/* Refuses the principal's keys from before that time. It never takes a revocation back. */
void handles_revoke(struct handles *handles, struct text principal, uint64_t before_us);
/* Zero if it has none. */
uint64_t handles_revoked_before_us(const struct handles *handles, struct text principal);
bool handles_is_revoked(const struct handles *handles, struct text principal, uint64_t issued_us);
struct pawl_quota handles_quota(const struct handles *handles, struct text principal);
/* The fullest quota of nodes, bytes or handles that any principal has. */
uint64_t handles_quota_use_percent(const struct handles *handles);

/* The memory budget. The log says what each voter can hold, and the least of those is the budget.
 * No principal may take more than its share of it. */

/* What the state weighs, with its history and audit trail: near both its memory and its stored
 * size. */
uint64_t budget_state_bytes(const struct handles *handles);

/* False, having changed nothing, if there are too many or one is zero. Takes nothing away. */
bool budget_set(struct handles *handles, voter_budget_array voters);
/* Lasts until the next budget_set. */
voter_budget_array budget_voters(const struct handles *handles);
struct budget_report budget_report(const struct handles *handles);

/* Sessions are kept elsewhere. Their owner reports each one that it makes, loads or removes. */
enum pawl_status budget_admit_session(struct handles *handles, struct text principal,
                                      struct refusal *refusal);
void budget_add_session(struct handles *handles, struct text principal);
void budget_remove_session(struct handles *handles, struct text principal);

/* Two things have limits of their own beside the budget: results that sessions have not confirmed,
 * and watches, which only the master holds. */
struct allowance budget_for_results(const struct handles *handles);
struct allowance budget_for_watches(const struct handles *handles);
