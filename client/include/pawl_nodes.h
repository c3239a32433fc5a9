/* pawl_nodes.h: files and directories by path, with no handle; transactions; and watches. "Guards"
 * are the options `if_revision` and `sequencer`. A file can have children too, unless it is
 * ephemeral or goes with its session. Include pawl.h. */
#ifndef PAWL_NODES_H
#define PAWL_NODES_H

#include "pawl_calls.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Options: revision. Result: stat, and for the first, contents. */
PAWL_API enum pawl_status pawl_node_get(struct pawl_session *session, const char *path,
                                        const struct pawl_options *options,
                                        struct pawl_call **call);
PAWL_API enum pawl_status pawl_node_stat(struct pawl_session *session, const char *path,
                                         const struct pawl_options *options,
                                         struct pawl_call **call);
/* A page of children, in byte order of name. Flags: PAWL_RECURSIVE, PAWL_WITH_CONTENTS. Options:
 * revision, after, limit. Result: nodes, more, next. Read later pages at the first's revision.
 * A file without children gives PAWL_NOT_DIRECTORY, unless the flag PAWL_WITH_STAT asks for the
 * listed node's stat. A child whose ACL list denies reading has only its path and `stat.kind`. */
PAWL_API enum pawl_status pawl_node_list(struct pawl_session *session, const char *path,
                                         const struct pawl_options *options,
                                         struct pawl_call **call);
/* PAWL_EXISTS if it is there. Flags: PAWL_DIRECTORY, PAWL_PARENTS, PAWL_SEQUENTIAL,
 * PAWL_TEN_DIGITS, PAWL_NULL_CONTENTS, PAWL_WITH_STAT. Options: lifetime, ttl_ms, acl_list, guards.
 * Result: path; stat, if asked for. */
PAWL_API enum pawl_status pawl_node_create(struct pawl_session *session, const char *path,
                                           const void *contents, size_t size,
                                           const struct pawl_options *options,
                                           struct pawl_call **call);
/* Flags: PAWL_CREATE, PAWL_PARENTS, PAWL_NULL_CONTENTS, PAWL_WITH_STAT. Options: generation,
 * guards; with generation or if_revision it never creates. Result: created; stat, if asked for. */
PAWL_API enum pawl_status pawl_node_set(struct pawl_session *session, const char *path,
                                        const void *contents, size_t size,
                                        const struct pawl_options *options,
                                        struct pawl_call **call);
/* Options: generation, guards. */
PAWL_API enum pawl_status pawl_node_delete(struct pawl_session *session, const char *path,
                                           const struct pawl_options *options,
                                           struct pawl_call **call);
/* As pawl_get_acl and pawl_set_acl. */
PAWL_API enum pawl_status pawl_node_get_acl(struct pawl_session *session, const char *path,
                                            const struct pawl_options *options,
                                            struct pawl_call **call);
PAWL_API enum pawl_status pawl_node_set_acl(struct pawl_session *session, const char *path,
                                            const struct pawl_acl *acl,
                                            const struct pawl_options *options,
                                            struct pawl_call **call);

/* One thing for pawl_read to read. This struct never grows. */
struct pawl_query {
    const char *path;
    uint32_t type; /* enum pawl_operation_type */
};

/* Reads up to PAWL_MAX_TRANSACTION_OPERATIONS things at one revision, and at most 4 MiB. Result:
 * nodes, one for each query and in their order, each with a status of its own and no path.
 * Options: revision, if every query is PAWL_DO_GET_ACL_LIST.
 *
 *   PAWL_DO_GET           stat, contents
 *   PAWL_DO_STAT          stat
 *   PAWL_DO_LIST_NAMES    stat; contents, the children's names, each ending in a newline
 *   PAWL_DO_GET_ACL_LIST  stat, acl_list
 *   PAWL_DO_COUNT         descendants
 *   PAWL_DO_LIST_OWNED    contents, as for names: the paths there that go with this session */
PAWL_API enum pawl_status pawl_read(struct pawl_session *session, const struct pawl_query *queries,
                                    size_t count, const struct pawl_options *options,
                                    struct pawl_call **call);

/* Conditions, the operations to do if all hold, and those to do otherwise. One thread builds it;
 * pawl_transact checks it, and may be given it any number of times. */
struct pawl_transaction;

PAWL_API struct pawl_transaction *pawl_transaction_create(void);
PAWL_API void pawl_transaction_free(struct pawl_transaction *transaction);
/* `subject` is a path, or for PAWL_IF_SEQUENCER a sequencer. Pass zero for what does not apply. */
PAWL_API void pawl_transaction_if(struct pawl_transaction *transaction,
                                  enum pawl_condition_type type, const char *subject,
                                  uint64_t revision, const void *contents, size_t size);
/* Flags and lifetime are those of the same operation by path. Two operations exist only here.
 * PAWL_DO_CHECK fails the transaction unless the node exists, and is at `generation` if that is
 * given, after the operations before it. PAWL_DO_SET_ACL_LIST replaces the node's list. */
PAWL_API void pawl_transaction_then(struct pawl_transaction *transaction,
                                    enum pawl_operation_type type, const char *path,
                                    const void *contents, size_t size, uint32_t flags,
                                    enum pawl_lifetime lifetime);
PAWL_API void pawl_transaction_else(struct pawl_transaction *transaction,
                                    enum pawl_operation_type type, const char *path,
                                    const void *contents, size_t size, uint32_t flags,
                                    enum pawl_lifetime lifetime);
/* Gives options to the operation that was added last. Options: generation, ttl_ms, acl_list, and
 * more flags. If they are bad, pawl_transact refuses the transaction. */
PAWL_API void pawl_transaction_with(struct pawl_transaction *transaction,
                                    const struct pawl_options *options);
/* Atomic, under one revision. PAWL_OK whichever branch ran; if an operation fails, nothing changes.
 * Options: sequencer. Result: succeeded; position, the first condition that failed, from 1; nodes,
 * one for each operation that ran: a create's has the path, and a get's the stat and contents
 * (instance zero if the node is absent). With PAWL_WITH_STAT, an operation's has the stat that it
 * left. */
PAWL_API enum pawl_status pawl_transact(struct pawl_session *session,
                                        const struct pawl_transaction *transaction,
                                        const struct pawl_options *options,
                                        struct pawl_call **call);

/* Watches a node, existing or not, through any fail-over. Flags: PAWL_CHILDREN, PAWL_RECURSIVE,
 * PAWL_WITH_CONTENTS, PAWL_LEADERS. It starts at the option `revision`, inclusive, or else just
 * after the revision in this call's result. `*watch` is NULL after a failure; if pipelined it can
 * be used at once, and must be closed whatever the outcome. To keep a copy of a subtree, add
 * PAWL_CACHE to PAWL_RECURSIVE: the watch then ends with PAWL_WRONG_REVISION if a change of access
 * may have shown or hidden a node. That needs cell version 2. */
PAWL_API enum pawl_status pawl_watch_open(struct pawl_session *session, const char *path,
                                          const struct pawl_options *options,
                                          struct pawl_watch **watch, struct pawl_call **call);
/* Waits for the next changes: at least one, in order, and never part of a revision. With the flag
 * PAWL_TRY it gives PAWL_TIMED_OUT rather than wait. One call at a time. Result: changes; revision,
 * up to which every change has now been given to you. A watch that is not read holds about 1 MiB
 * and then pauses; PAWL_HISTORY_GONE says that it fell too far behind, and is final. */
PAWL_API enum pawl_status pawl_watch_next(struct pawl_watch *watch,
                                          const struct pawl_options *options,
                                          struct pawl_call **call);
/* The `revision` at which a new watch, on a new session say, would miss and repeat nothing. */
PAWL_API uint64_t pawl_watch_position(struct pawl_watch *watch);
/* Ends its wait, and fails later ones, with PAWL_POISONED. */
PAWL_API void pawl_watch_poison(struct pawl_watch *watch);
/* Never blocks. Accepts NULL. */
PAWL_API void pawl_watch_close(struct pawl_watch *watch);

#ifdef __cplusplus
}
#endif
#endif
