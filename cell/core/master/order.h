/* cell/core/master/order.h: the order of one session's changes, reads and watches. These rules are
 * all of it, and order.c is the only file that knows them:
 *
 *   1. A read waits for its barrier, and for the changes that were sent before it to apply.
 *   2. A change waits until the reads that were sent before it have been answered.
 *   3. A read waits until the session's watches have been sent every change that it could see.
 *   4. So does the reply to a transaction, which can read. Later replies wait behind it.
 *   5. For PAWL_IN_ORDER watches, a `watched` notice follows any output, once the watches have
 * caught up and no reply is postponed.
 *
 * A read carries the number of the last change that was sent before it. */
#pragma once

#include "cell/core/master/changes.h"
#include "cell/core/master/reads.h"

struct order {
    struct changes *changes;
    struct reads *reads;
    struct watches *watches;
    const struct read_barrier *barrier;
};

struct session_order {
    struct mailbox *mailbox;
    struct session_changes changes;
    struct session_reads reads;
    struct watch_set watches;
    uint64_t postponed_revision; /* The mailbox's replies wait for the watches to reach this. */
};

void session_order_init(struct session_order *own, struct mailbox *mailbox,
                        struct session_copies *copies);
/* Returns whether the change was entered at once. */
bool order_on_change(const struct order *order, struct session_order *own,
                     const struct rpc_message *message, const struct request *request);
void order_on_read(const struct order *order, struct session_order *own,
                   const struct rpc_message *message, const struct request *request);
void order_retry_changes(const struct order *order, struct session_order *own);
/* Sends the reply to a change that has just applied, or postpones it. */
void order_reply_to_change(const struct order *order, struct session_order *own, uint32_t id,
                           enum method method, struct bytes outcome);
/* Whether there is anything that order_send may yet have to send. */
bool order_has_output(const struct session_order *own);
/* Sends what is ready, while the connection has room and `effort` lasts. Returns whether it
 * answered a read, which may have unblocked a change. */
bool order_send(const struct order *order, struct session_order *own, size_t *effort);
/* Refuses an attached session's unanswered requests with `status`, or with PAWL_OK forgets them.
 * Its watches end. */
void order_drop(const struct order *order, struct session_order *own, enum pawl_status status);
