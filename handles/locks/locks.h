/* handles/locks/locks.h: each lock's holders and its queue. Waiters are served in order of arrival,
 * and each grant takes a revision of its own, which is its token.
 *
 * From cell version 2, a batch has a bounded number of steps. Serving or passing over a waiter is a
 * step, and so is warning a holder, or telling a handle that it is stale. What is left over goes to
 * the path's backlog. Waiters keep their places meanwhile, so only the time of a grant differs.
 *
 * A handle with PAWL_FOR_ITEMS is a taker of a queue. It also waits until the queue has more free
 * items than the lock has holders.
 *
 * The editor cannot undo what these functions do to claims and handles. A change may call one that
 * takes a non-const `struct locks` only once nothing can refuse the change any more. */
#pragma once

#include "handles/history/editor.h"
#include "handles/locks/delays.h"
#include "handles/tree/lapses.h"

RB_HEAD(claim_tree, handle);
RB_HEAD(unwarned_tree, handle);

/* It exists while it has a holder or a waiter. */
struct lock {
    RB_ENTRY(lock) by_path;
    struct text path;
    struct node *node;
    struct claim_tree holders; /* Both in the order of their claims' revisions. */
    struct claim_tree waiters;
    struct unwarned_tree unwarned; /* Holders that asked to hear of a conflict, and have not. */
    uint64_t holder_count;
    uint64_t waiter_count;
    uint64_t shared_count; /* Of holders and waiters whose mode is shared. */
    uint32_t limit;        /* The one that all of those gave. */
};

struct locks {
    RB_HEAD(lock_tree, lock) all;
    uint64_t waiter_count; /* In all queues. */
    struct backlog_tree backlogs;
    uint32_t batch_steps;
    uint32_t steps_left;
    const struct tree *tree;
    struct handle_table *table;
    struct delays *delays;
    struct outbox *outbox;
    struct lapses *lapses;
};

/* Only for a session that has opened a handle. */
static inline struct actor session_actor(const struct session_resources *resources)
{
    return (struct actor){resources->account, resources->session};
}

RB_PROTOTYPE(claim_tree, handle, by_claim, )
RB_PROTOTYPE(unwarned_tree, handle, by_unwarned, )
RB_PROTOTYPE(lock_tree, lock, by_path, )

/* This goes before handle_table_free, and the next after it. */
void locks_free(struct locks *locks);
void locks_free_backlogs(struct locks *locks);

/* The first gives the batch its steps. The second leaves each entry a few, however many those
 * before it took. */
void locks_begin_batch(struct locks *locks);
void locks_begin_entry(struct locks *locks);
/* Goes on with what was left over on the path, at a new revision. */
void locks_go_on(struct locks *locks, struct editor *editor, struct text path);
/* Puts every backlog in the outbox. */
void locks_report_backlogs(struct locks *locks);

/* Whether a claim of that mode and limit by the handle would be granted without waiting. */
bool locks_is_available(const struct locks *locks, const struct handle *handle,
                        enum pawl_lock_mode mode, uint32_t limit);
/* Gives the handle a claim, taking over its value, and grants it the lock or queues it. */
void locks_acquire(struct locks *locks, struct editor *editor, struct handle *handle,
                   const struct claim *claim);
/* Ends the handle's grant or takes it out of the queue, and grants to whoever is next. */
void locks_release(struct locks *locks, struct editor *editor, struct handle *handle);
/* Makes the node's contents, just written, the holder's published value. */
void locks_publish(struct locks *locks, struct editor *editor, struct handle *holder);
/* Ends the grant's leadership, if it has one, and leaves it the lock. */
void locks_withdraw(struct locks *locks, struct editor *editor, struct handle *holder);
/* Releases the handle's claim, frees the handle, and deletes its node if that is then unused. */
void locks_close_handle(struct locks *locks, struct editor *editor, struct handle *handle);
/* Ends a delay, at a new revision, and grants what it blocked. False if it was not running. */
bool locks_end_delay(struct locks *locks, struct editor *editor, struct text path, uint64_t token);

/* Deletes the node, first telling watchers that its leader is gone. The editor can undo this. */
void locks_delete_node(struct editor *editor, struct node *node);
/* A node's deletion is final: ends every claim on it, and makes its handles stale. */
void locks_on_node_deleted(struct locks *locks, struct editor *editor, struct node *node);
/* It is final that a queue's item has become free: has a taker woken, if one waits. */
void locks_on_item_freed(struct locks *locks, const struct node *item);

/* Gives a loaded handle its claim. False, taking nothing over, if it clashes with another. */
bool locks_load_claim(struct locks *locks, struct handle *handle, const struct claim *claim);
/* Finds the locks that have work left. */
void locks_finish_load(struct locks *locks);

/* The holder that has published a value, though its session may have ended; or NULL. */
const struct handle *locks_leader(const struct node *node);
/* The holder of the sequencer's grant; NULL unless that grant stands. */
struct handle *locks_find_grant(const struct tree *tree, struct text sequencer);
/* Whether its holders leave room for a claim of that mode and limit. NULL is a free lock. */
bool lock_has_room(const struct lock *lock, enum pawl_lock_mode mode, uint32_t limit);
/* Whether a waiter could be served, or a holder is owed a warning. */
bool lock_has_work(const struct locks *locks, const struct lock *lock);
/* What a claim is charged to its session's account. */
struct usage claim_cost(struct text path, enum claim_state state, size_t value_size);
