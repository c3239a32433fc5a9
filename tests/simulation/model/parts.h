/* tests/simulation/model/parts.h: what the model's files share. */
#pragma once

#include "tests/simulation/model/model.h"

/* For refusals whose order is promised. */
#define FIRST_OF(one, other) ((one) != 0 ? (one) : (other))
#define REFUSAL_IF(condition, status) ((condition) ? REFUSAL(status) : 0)

/* model.c */
uint64_t changes_try_open(struct model *model, struct model_session *session,
                          const struct request *request, struct result *result);
/* Commits the change as that session's, or undoes it. */
uint64_t changes_apply(struct model *model, struct model_session *session,
                       const struct request *request, struct result *result);

/* carried.c */
uint64_t carried_change(struct model *model, const struct model_session *carrier,
                        const struct request *request, struct result *result);
uint64_t carried_try_lock(struct model *model, struct model_session *session,
                          const struct request *request, struct result *result);
uint64_t carried_try_unlock(struct model *model, const struct model_session *session,
                            const struct request *request);

/* paths.c: names and their versions */
struct text model_keep_text(struct model *model, struct text text);
struct model_path *paths_find(const struct model *model, struct text text);
struct model_path *paths_name(struct model *model, struct text text);
/* These three give NULL unless a node had that path then. `path` may be NULL. */
const struct model_version *paths_now(const struct model_path *path);
const struct model_version *paths_at(const struct model_path *path, uint64_t revision);
/* The node itself or else its closest ancestor, as of `revision`. */
struct model_path *paths_nearest(const struct model *model, struct text text, uint64_t revision);
/* A new version, like the last; it lasts until the path is next edited. */
struct model_version *paths_edit(struct model *model, struct model_path *path);
void paths_announce(struct model *model, struct model_path *path, enum pawl_change_type type,
                    uint64_t token);
/* Either ends a change. The first also does what follows from it. */
void paths_commit(struct model *model);
void paths_undo(struct model *model);

/* nodes.c: checks come first, but a refusal may leave edits to undo. */
uint64_t nodes_forbid(const struct model *model, const struct model_session *session,
                      struct text acl);
bool nodes_is_administrator(const struct model_session *session);
void nodes_add(struct model *model, struct model_path *path, struct model_version plan);
void nodes_make_permanent(struct model *model, struct model_path *path);
void nodes_overwrite(struct model *model, struct model_path *path, struct bytes contents);
void nodes_remove(struct model *model, struct model_path *path);
void nodes_remove_if_unused(struct model *model, struct model_path *path);
uint64_t nodes_try_create(struct model *model, struct model_session *session,
                          const struct operation *operation, uint64_t if_revision,
                          struct model_path **made);
uint64_t nodes_try_set(struct model *model, struct model_session *session,
                       const struct operation *operation, uint64_t if_revision, bool *created);
uint64_t nodes_try_delete(struct model *model, const struct model_session *session,
                          struct model_path *path, const struct model_handle *through,
                          const struct operation *operation, uint64_t if_revision);
uint64_t nodes_try_set_list(struct model *model, const struct model_session *session,
                            const struct operation *operation);
/* A delete of what is not there. */
uint64_t nodes_refuse_absent(const struct model *model, const struct model_session *session,
                             struct text text);
uint64_t nodes_try_set_counters(struct model *model, const struct model_session *session,
                                const struct request *request);
uint64_t nodes_compare_generation(const struct operation *operation, uint64_t generation);
/* What a result shows of a node that the operation has just written. */
struct pawl_stat nodes_stat_after(const struct model *model, const struct model_session *session,
                                  const struct operation *operation, const struct model_path *path);

/* transactions.c */
uint64_t transactions_try(struct model *model, struct model_session *session,
                          const struct request *request, struct result *result);

/* queues.c */
uint64_t queues_try_take(struct model *model, struct model_session *session, struct text text,
                         struct node_entry *entry);
/* Such a change may pass the limits a little. */
bool queues_is_lone_take(const struct request *request);
/* These two are false and zero for a handle that is no taker. */
bool queues_lack_item(const struct model_handle *handle);
uint64_t queues_forbid_waiting(const struct model *model, const struct model_handle *handle);

/* acting.c: sessions that gateways hold for callers */
bool acting_forbids(const struct model *model, const struct model_session *session,
                    const struct request *request);
void acting_note_barred(struct model *model);

/* access.c: ACL names and their grants */
bool access_lists(const struct model *model, struct text name, struct text principal);
/* The same, whatever the ACL files other than admin's hold. */
bool access_could_list(struct text name, struct text principal);
uint64_t access_refuse_absent(const struct model *model, const struct model_session *session,
                              struct text text);
/* Call it once a node's ACL has changed. */
void access_note_edit(struct model *model, struct model_path *path);
/* The ACL of a node that a restricted transaction makes at `path`. */
struct acl_names access_restrict(struct model *model, struct acl_names inherited,
                                 struct model_path *path);
uint64_t access_try_edit(struct model *model, struct model_session *session,
                         const struct request *request, struct result *result);
/* Whether the node that `path` had at `revision` is deleted, and its past closed to the session. */
bool access_hides_deleted(const struct model *model, const struct model_session *session,
                          const struct model_path *path, uint64_t revision);

/* lists.c: any one of `rights` will do. */
bool lists_allow(acl_entry_array list, credential_array credentials, bool believed,
                 uint32_t rights);
uint64_t lists_forbid(const struct model *model, const struct model_session *session,
                      const struct model_version *version, uint32_t rights);
/* Whether the session's word on addresses and certificates counts. */
bool lists_believe(const struct model *model, const struct model_session *session);
void lists_identify(struct model *model, struct model_session *session, credential_array given);
/* What is stored for the list that a session gives. */
uint64_t lists_resolve(struct model *model, const struct model_session *session,
                       acl_entry_array given, acl_entry_array *list);
/* What both allow. */
acl_entry_array lists_intersect(struct model *model, acl_entry_array one, acl_entry_array other);
bool lists_are_equal(acl_entry_array one, acl_entry_array other);
credential_array lists_credentials(const struct model_session *session);
void lists_put(struct model_version *version, acl_entry_array list);
acl_entry_array lists_show(struct model *model, const struct model_session *session,
                           const struct model_version *version);

/* audit.c: nothing is noted at cell version 1. */
struct model_actor audit_actor(const struct model_session *session);
/* The principal that a stat or a watch shows for what is written now. */
struct text audit_writer(const struct model *model);
void audit_note(struct model *model, const struct model_path *path, struct audit_entry entry);
void audit_note_change(struct model *model, const struct model_path *path,
                       enum pawl_change_type type);
void audit_note_grant(struct model *model, const struct model_handle *holder,
                      enum pawl_audit_type type);
uint64_t audit_read(struct model *model, const struct model_session *session,
                    const struct request *request, struct result *result);

/* lookups.c */
void lookups_read(struct model *model, const struct model_session *session,
                  operation_array operations, struct result *result);

/* budget.c */
void weights_begin(struct model *model, const struct model_account *account);
uint64_t weights_check_session(struct model *model, const struct model_account *account);
/* The change has made the list of that principal's node longer. */
uint64_t weights_check_share(struct model *model, const struct model_session *session,
                             const struct model_account *payer);
uint64_t weights_of_list(acl_entry_array list);
/* Call it once the change's nodes have been edited, and before it adds a handle or a claim. */
uint64_t weights_check(struct model *model, const struct model_session *session,
                       const struct request *request);

/* locks.c */
bool locks_sequencer_stands(struct model *model, struct text sequencer);
/* The sequencer must stand. */
uint64_t locks_try_withdraw(struct model *model, const struct model_session *session,
                            struct text sequencer);
/* Finds a handle that is open for `flags`, and whose node and sequencer stand. */
uint64_t locks_use_handle(struct model *model, const struct model_session *session, uint64_t number,
                          uint32_t flags, struct model_handle **handle);
uint64_t locks_try_acquire(struct model *model, struct model_handle *handle,
                           const struct request *request);
void locks_let_go(struct model *model, struct model_handle *handle);
void locks_close(struct model *model, struct model_handle *handle);
/* Its node has been deleted. */
void locks_make_stale(struct model *model, struct model_path *path);
