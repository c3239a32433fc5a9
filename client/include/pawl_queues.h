/* pawl_queues.h: what a queue offers beyond the blocking calls of pawl_recipes.h: a listing, and
 * steps for programs that work on many items at once without a thread or a session for each.
 * Include pawl.h.
 *
 * To take an item by steps:
 *
 *   1. Call pawl_queue_claim. If pawl_queue_claimed gives an item, it is yours.
 *   2. Otherwise call pawl_queue_line_up, and wait for that call to end.
 *   3. Go back to 1, and close the handle right after you have made that call.
 *
 * The steps need cell version 2, and the right to claim the oldest free item. After
 * PAWL_UNSUPPORTED or PAWL_DENIED, or PAWL_OVER_LIMIT from the line, use pawl_queue_take, which
 * then searches. */
#ifndef PAWL_QUEUES_H
#define PAWL_QUEUES_H

#include "pawl_recipes.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Claims the oldest free item, if there is one, until it is settled or the session ends. It never
 * waits for an item. Options: sequencer. It is a change, so it goes on after a timeout or a cancel:
 * collect its result all the same, and release the item if you no longer want it. */
PAWL_API enum pawl_status pawl_queue_claim(struct pawl_session *session, const char *directory,
                                           const struct pawl_options *options,
                                           struct pawl_call **call);
/* The item that such a call got, for pawl_item_free; NULL if it got none, failed or has not ended.
 * Settle it with pawl_transaction_settle. The call may also be a pawl_transact whose last operation
 * is a PAWL_DO_TAKE of DIR/items, which lets one request settle an item and claim the next. */
PAWL_API struct pawl_item *pawl_queue_claimed(const struct pawl_call *call);
/* Waits, first come first served, until an item is free that has woken nobody else. It claims
 * nothing, and a taker that did not wait may still come first. `*handle`, timeouts and cancelling
 * are as for pawl_lock. PAWL_NODE_DELETED says that the line was removed: start again. */
PAWL_API enum pawl_status pawl_queue_line_up(struct pawl_session *session, const char *directory,
                                             const struct pawl_options *options,
                                             struct pawl_handle **handle, struct pawl_call **call);

enum pawl_settlement {
    PAWL_SETTLE_FINISH = 0, /* As pawl_queue_finish, and likewise the next two. */
    PAWL_SETTLE_RELEASE = 1,
    PAWL_SETTLE_MOVE = 2,   /* A transaction can have one of these last two. */
    PAWL_SETTLE_UNTRIED = 3 /* A release that counts as no attempt, for work that never began. */
};

/* Adds the condition that the claim stands, and `then` operations that settle the item. So the
 * result's `succeeded` is zero if the claim had ended. `directory` is NULL except for a move. */
PAWL_API enum pawl_status pawl_transaction_settle(struct pawl_transaction *transaction,
                                                  const struct pawl_item *item,
                                                  enum pawl_settlement settlement,
                                                  const char *directory);
/* Adds `then` operations that put an item, however long the queue is. */
PAWL_API enum pawl_status pawl_transaction_put(struct pawl_transaction *transaction,
                                               const char *directory, const void *contents,
                                               size_t size);

/* An item, claimed or not. Made by the library, which may append to it. */
struct pawl_queue_entry {
    const char *path;
    const char *contents; /* Followed by a zero byte. */
    size_t contents_size;
    uint64_t attempts;   /* How often it has been claimed. */
    uint64_t created_ms; /* Since 1970, as is `claimed_ms`. */
    uint64_t session;    /* That has claimed it; zero while it is free. */
    uint64_t claimed_ms;
};

/* Made by the library, which may append to it. */
struct pawl_queue_page {
    uint64_t revision;
    const char *next; /* The `after` of the next page; NULL for the last. A page may be empty. */
    size_t count;
    const struct pawl_queue_entry *const *entries;
};

/* A page of the items that you may read, oldest first; PAWL_NOT_FOUND if nothing was ever put
 * there. It blocks, as the calls of pawl_recipes.h do. Options: after; limit, which counts claims
 * as well as items. */
PAWL_API enum pawl_status pawl_queue_list(struct pawl_agent *agent, const char *directory,
                                          const struct pawl_options *options,
                                          struct pawl_queue_page **page);
/* Accepts NULL. */
PAWL_API void pawl_queue_page_free(struct pawl_queue_page *page);

#ifdef __cplusplus
}
#endif
#endif
