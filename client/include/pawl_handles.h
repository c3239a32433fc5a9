/* pawl_handles.h: a handle is one session's hold on one instance of a node, and any node is a lock.
 * A handle is stale for good once its node is deleted (PAWL_NODE_DELETED) or its session ends
 * (PAWL_SESSION_EXPIRED); it must still be closed. "Guards" are the options `if_revision` and
 * `sequencer`. Include pawl.h. */
#ifndef PAWL_HANDLES_H
#define PAWL_HANDLES_H

#include "pawl_calls.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Names of files in /pawl/acl. When setting, NULL or "" leaves that one as it is. */
struct pawl_acl {
    const char *read;
    const char *write;
    const char *change;
};

/* Flags: PAWL_READ (the default), PAWL_WRITE, PAWL_CHANGE_ACL, PAWL_CACHE, and those that make a
 * node. Options: lifetime, contents, lock_delay_ms, events, guards. Result: path, stat, created.
 * `*handle` is NULL unless this gives PAWL_OK, or was pipelined and is under way; in both cases it
 * can be used at once, and must be closed. If a pipelined open fails, calls on its handle fail for
 * the same cause. */
PAWL_API enum pawl_status pawl_open(struct pawl_session *session, const char *path,
                                    const struct pawl_options *options, struct pawl_handle **handle,
                                    struct pawl_call **call);
/* Gives up its lock or its wait, and frees it whatever the outcome. If the timeout passes, the
 * close still goes ahead. An event callback of the handle that is running on another thread is
 * waited for, and none starts afterwards. Accepts NULL. */
PAWL_API enum pawl_status pawl_close(struct pawl_handle *handle, const struct pawl_options *options,
                                     struct pawl_call **call);
/* Ends its calls with PAWL_POISONED, and fails every later call except pawl_close, so that one
 * thread can stop another. A lock that it holds stands, and a change that has been sent may still
 * take effect. */
PAWL_API void pawl_poison(struct pawl_handle *handle);

/* Options: revision, child. Result: stat, and for the first, contents. A handle opened with
 * PAWL_CACHE answers from memory when it can, and knows which children are absent. */
PAWL_API enum pawl_status pawl_get_contents(struct pawl_handle *handle,
                                            const struct pawl_options *options,
                                            struct pawl_call **call);
PAWL_API enum pawl_status pawl_get_stat(struct pawl_handle *handle,
                                        const struct pawl_options *options,
                                        struct pawl_call **call);
/* As pawl_node_list. With the flag PAWL_CACHE, on a caching handle, it gives names and no stats,
 * from memory when it can. */
PAWL_API enum pawl_status pawl_read_dir(struct pawl_handle *handle,
                                        const struct pawl_options *options,
                                        struct pawl_call **call);
/* Flags: PAWL_IF_HOLDING; PAWL_PUBLISH, which also makes it the leader's value; PAWL_NULL_CONTENTS;
 * PAWL_WITH_STAT. Options: generation, guards. */
PAWL_API enum pawl_status pawl_set_contents(struct pawl_handle *handle, const void *contents,
                                            size_t size, const struct pawl_options *options,
                                            struct pawl_call **call);
/* Ends the handle's lock too, which is in doubt until the cell has answered. Flags:
 * PAWL_IF_HOLDING. Options: generation, guards. */
PAWL_API enum pawl_status pawl_delete(struct pawl_handle *handle,
                                      const struct pawl_options *options, struct pawl_call **call);
/* Options: revision. Result: acl. */
PAWL_API enum pawl_status pawl_get_acl(struct pawl_handle *handle,
                                       const struct pawl_options *options, struct pawl_call **call);
/* Guards. */
PAWL_API enum pawl_status pawl_set_acl(struct pawl_handle *handle, const struct pawl_acl *acl,
                                       const struct pawl_options *options, struct pawl_call **call);

/* Waits for the lock, first come first served; meanwhile the session's later calls go ahead.
 * Options: mode, limit; the flag PAWL_PUBLISH with contents. Result: token, sequencer. */
PAWL_API enum pawl_status pawl_acquire(struct pawl_handle *handle,
                                       const struct pawl_options *options, struct pawl_call **call);
/* The same, but PAWL_LOCK_HELD instead of a wait. */
PAWL_API enum pawl_status pawl_try_acquire(struct pawl_handle *handle,
                                           const struct pawl_options *options,
                                           struct pawl_call **call);
/* Gives up the lock, or a place in its queue. If the timeout passes, the release still goes
 * ahead. */
PAWL_API enum pawl_status pawl_release(struct pawl_handle *handle,
                                       const struct pawl_options *options, struct pawl_call **call);

/* Opens for reading and writing and acquires, in one round trip; pawl_close undoes both. It takes
 * the options of both, and the flag PAWL_TRY. Unless you give flags that make a node, a missing
 * path and its parents are made as ephemeral directories, so the lock leaves nothing behind.
 * `*handle` is as for pawl_open. Result: token, sequencer. */
PAWL_API enum pawl_status pawl_lock(struct pawl_session *session, const char *path,
                                    const struct pawl_options *options, struct pawl_handle **handle,
                                    struct pawl_call **call);
/* pawl_lock, publishing `value` (an address, say) with the grant for pawl_leader to find. */
PAWL_API enum pawl_status pawl_elect(struct pawl_session *session, const char *path,
                                     const void *value, size_t size,
                                     const struct pawl_options *options,
                                     struct pawl_handle **handle, struct pawl_call **call);
/* The present leader, never a former one; else PAWL_NO_LEADER, which has a revision too. Result:
 * contents, token, sequencer. To follow it, watch with PAWL_LEADERS from the next revision. */
PAWL_API enum pawl_status pawl_leader(struct pawl_session *session, const char *path,
                                      const struct pawl_options *options, struct pawl_call **call);

/* "Do I still hold it?", by the clock at this moment, without a request to the cell: PAWL_OK,
 * PAWL_IN_DOUBT, PAWL_NOT_HOLDER, or why the handle is stale. `token` may be NULL. */
PAWL_API enum pawl_status pawl_holding(struct pawl_handle *handle, uint64_t *token);
/* As pawl_holding, but copies the grant's sequencer; PAWL_MAX_SEQUENCER bytes are always enough. */
PAWL_API enum pawl_status pawl_get_sequencer(struct pawl_handle *handle, char *sequencer,
                                             size_t size);
/* Later calls on the handle fail once that grant has ended. NULL detaches it. */
PAWL_API enum pawl_status pawl_set_sequencer(struct pawl_handle *handle, const char *sequencer,
                                             const struct pawl_options *options,
                                             struct pawl_call **call);
/* PAWL_OK while that grant stands, and PAWL_STALE_SEQUENCER after. */
PAWL_API enum pawl_status pawl_check_sequencer(struct pawl_session *session, const char *sequencer,
                                               const struct pawl_options *options,
                                               struct pawl_call **call);

#ifdef __cplusplus
}
#endif
#endif
